import json

import numpy as np
import pytest
import torch
from support import oracle
from support.games import make_positions, starter_records
from support.networks import frozen, tiny_policy, tiny_value

from keima import KeimaError
from keima._native.shuffle import draw
from keima.base.settings import Resources
from keima.data.samples import Sample
from keima.go import Game
from keima.go.planes import encode
from keima.go.symmetry import action_images
from keima.networks.accuracy import move_scores, summarise_values, value_scores
from keima.networks.evaluator import NetOutput
from keima.networks.networks import PolicyNetwork, ValueNetwork
from keima.networks.settings import TRUNK_NAMES, Architecture
from keima.training.batches import Batches, PlaneEncoder
from keima.training.ranks import Ranks


@pytest.fixture
def games():
    return [record.replay(25) for record in starter_records()[:32]]


def used(network, games):
    """With batch norm statistics that are not the initial ones."""
    network(torch.tensor(encode(games, network.architecture.planes)).float())
    return network.eval()


def test_the_default_network_is_the_papers():
    network = tiny_policy(19, **Architecture().model_dump())
    first, hidden = 48 * 25 * 192 + 192, 192 * 9 * 192 + 192
    assert sum(tensor.numel() for tensor in network.parameters()) == first + 11 * hidden + 192 + 361


@pytest.mark.parametrize("make", [tiny_policy, tiny_value])
@pytest.mark.parametrize("trunk", TRUNK_NAMES)
def test_the_trainer_and_the_engine_agree(tmp_path, games, make, trunk):
    network, positions = used(make(trunk=trunk), games), make_positions(tmp_path, starter_records())
    planes = network.architecture.planes
    batch = Batches([(positions, 64)], PlaneEncoder(network.encoder), seed=0, ranks=Ranks())[0]
    indices, symmetries = draw(np.arange(64), len(positions), seed=0)
    trained_on = network(torch.tensor(batch["planes"]).float()).detach().numpy()

    # The engine sees each game as if it had been played on the turned board.
    sample, turned = positions.take(indices), []
    numbers = np.searchsorted(
        np.cumsum([sum(a < 81 for a in r.actions) for r in starter_records()]), indices, "right"
    )
    for number, game, symmetry in zip(numbers, sample.games, symmetries, strict=True):
        moves = starter_records()[number].actions[: game.turn + 1]
        turned.append(Game(9).after(action_images(9)[symmetry, list(moves)].tolist()))
    assert set(symmetries) == set(range(8))
    assert batch["moves"].tolist() == [game.actions[-1] for game in turned]
    before = [Game(9).after(game.actions[:-1]) for game in turned]
    np.testing.assert_array_equal(encode(before, planes), batch["planes"])
    engine = frozen(network)
    np.testing.assert_allclose(engine(before[:32]), trained_on[:32], atol=1e-5)
    np.testing.assert_allclose(engine(before[40:41]), trained_on[40:41], atol=1e-5)


@pytest.mark.parametrize("symmetry", range(1, 8))
def test_the_ensemble_of_eight_treats_all_images_alike(games, symmetry):
    image = Game(9).after(action_images(9)[symmetry, games[0].actions].tolist())
    for symmetries, alike in ((1, False), (8, True)):
        original, turned = frozen(tiny_policy(), symmetries)([games[0], image]).reshape(2, 9, 9)
        assert np.allclose(oracle.turned(original, symmetry), turned, atol=1e-5) == alike
    assert np.ptp(frozen(tiny_value(), 8)([games[0], image])) < 1e-6


def test_bf16_stays_close_to_fp32(games):
    network = used(tiny_policy(trunk="residual"), games)
    half = frozen(network, resources=Resources(device="cpu", precision="bf16"))
    assert 0 < abs(half(games) - frozen(network)(games)).max() < 0.05


@pytest.mark.parametrize("trunk", TRUNK_NAMES)
def test_a_value_network_can_start_from_the_policys_trunk(games, trunk):
    policy = used(tiny_policy(trunk=trunk, planes=20), games)
    value = ValueNetwork.shaped_like(policy, "pooled", 7.5).eval()
    value.copy_trunk(policy)
    planes = torch.tensor(encode(games, 49)).float()
    torch.testing.assert_close(value.trunk(planes), policy.trunk(planes[:, :20]))


def test_a_saved_model_loads_whole(tmp_path, games):
    for network in (tiny_policy(trunk="residual"), tiny_value(head="pooled")):
        used(network, games).save(tmp_path)
        loaded = type(network).load(tmp_path)
        assert loaded.description == network.description
        np.testing.assert_array_equal(frozen(loaded)(games), frozen(network)(games))


def test_the_wrong_model_is_refused(tmp_path):
    tiny_policy().save(tmp_path)
    with pytest.raises(KeimaError, match="model for 9x9, but the games are 19x19"):
        PolicyNetwork.load(tmp_path, 19)
    with pytest.raises(KeimaError, match="holds a policy model"):
        ValueNetwork.load(tmp_path)
    description = json.loads((tmp_path / "model.json").read_text())
    for change in ({"size": 7}, {"architecture": None}, {"kind": "tree"}):
        (tmp_path / "model.json").write_text(json.dumps(description | change))
        with pytest.raises(KeimaError, match="damaged"):
            PolicyNetwork.load(tmp_path)


def test_accuracy_ranks_legal_moves_and_gives_no_credit_for_ties():
    sample = Sample([Game(5).after([0])] * 4, np.array([1, 2, 5, 6]), np.zeros(4))
    scores = move_scores(lambda games: NetOutput(np.zeros((len(games), 25))), [sample])
    assert scores["top1"].tolist() == [1, 0, 0, 0]
    assert scores["top5"].tolist() == [1, 1, 1, 0]


def test_the_best_constant_knows_which_colour_wins():
    games = [Game(5).after(range(turns)) for turns in (0, 1, 2, 3)]
    sample = Sample(games, np.zeros(4), np.array([1, -1, 1, 1]))
    summary = summarise_values(value_scores(lambda _: NetOutput(value=np.full(4, 0.5)), [sample]))
    assert summary == {"mse": 0.75, "constant_mse": 0.5}
