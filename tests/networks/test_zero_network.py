import numpy as np
import pytest
import torch
from support import oracle
from support.games import drawn, random_record
from support.networks import tiny_evaluator

from keima.data.samples import Sample
from keima.games.go import GoEncoder
from keima.go import BLACK, Game
from keima.go.planes import encode_history
from keima.go.symmetry import action_images
from keima.models.standalone.encoder import history_planes
from keima.networks.heads import TerritoryHead, ownership_loss
from keima.networks.settings import ZeroArchitecture
from keima.networks.zero import ZeroNetwork
from keima.training.batches import PlaneEncoder


@pytest.mark.parametrize(("size", "seed"), [(5, 0), (5, 1), (9, 2)])
def test_the_17_planes_are_the_last_eight_boards_and_the_colour(size, seed):
    record = random_record(size, seed)
    games = [record.replay(turn) for turn in range(len(record.actions) + 1)]
    boards = oracle.history(record)
    for turn, game in enumerate(games):
        expected = np.zeros((17, size, size), np.uint8)
        for age, then in enumerate(games[turn::-1][:8]):
            expected[2 * age] = then.stones() == game.to_move
            expected[2 * age + 1] = then.stones() == 3 - game.to_move
        expected[16] = game.to_move == BLACK
        assert (history_planes(boards[: turn + 1]) == expected).all(), turn
        image = action_images(size)[turn % 8, :-1]
        planes = encode_history([game], turn % 8)[0].reshape(17, -1)
        assert (planes[:, image] == expected.reshape(17, -1)).all(), turn


def test_labels_are_transformed_with_the_planes():
    game, targets, owners = Game(5).after([1]), np.zeros((8, 26), "f4"), np.zeros((8, 25), "f4")
    targets[:, [1, 25]], owners[:, 1] = [0.75, 0.25], 1
    symmetries = np.arange(8, dtype=np.uint8)
    batch = PlaneEncoder(GoEncoder("history"))(
        Sample([game] * 8, np.ones(8, int), np.ones(8), owners, targets), symmetries
    )
    stone = encode_history([game] * 8, symmetries)[:, 1].reshape(8, 25)
    assert len(set(batch["moves"])) == 8
    assert (stone.argmax(1) == batch["moves"]).all()
    assert (batch["owners"] == stone).all()
    assert (batch["targets"] == np.hstack([0.75 * stone, np.full((8, 1), 0.25)])).all()


def test_a_seed_picks_a_symmetry_and_the_logits_are_mapped_back():
    evaluator, moves = tiny_evaluator(symmetries=8), [1, 7, 13]
    for seed, image in enumerate(action_images(5), 8):
        output = evaluator([Game(5).after(moves)], np.uint64([seed]))
        other = evaluator([Game(5).after(image[moves].tolist())])
        assert output.policy[0] == pytest.approx(other.policy[0, image])
        assert output.value == pytest.approx(other.value)
        assert np.flatnonzero(np.isneginf(output.policy[0])).tolist() == moves


@pytest.mark.parametrize(("fill_eyes", "moves"), [(True, [20, 22, 25]), (False, [25])])
def test_own_eyes_are_searched_only_as_in_the_paper(fill_eyes, moves):
    game = drawn("XXXXX XXXXX XXXXX XXXXX .X.XX")
    logits = tiny_evaluator(fill_eyes=fill_eyes)([game]).policy
    assert np.flatnonzero(np.isfinite(logits[0])).tolist() == moves


def test_the_default_network_is_the_papers():
    with torch.device("meta"):
        network = ZeroNetwork.new(ZeroArchitecture(), 19, 7.5, seed=0)
    tower = 17 * 256 * 9 + 512 + 38 * (256 * 256 * 9 + 512)
    policy = 256 * 2 + 2 + 4 + 722 * 362 + 362
    value = 256 + 1 + 2 + 361 * 256 + 256 + 256 + 1
    assert sum(weights.numel() for weights in network.parameters()) == tower + policy + value


def test_a_territory_head_counts_and_learns_only_the_owners_that_are_known():
    head, features = TerritoryHead(1, 5), torch.ones(2, 1, 5, 5) * torch.tensor([[[[1]]], [[[-1]]]])
    owners = torch.tensor([[1.0] * 25, [torch.nan] * 25])
    assert ownership_loss(head.owners(features), owners).item() == pytest.approx(np.log(2) / 2)
    head.points.weight.data.fill_(20)
    assert ownership_loss(head.owners(features), owners).item() < 1e-6
    assert head(features).tolist() == pytest.approx([1, -1], abs=0.2)
