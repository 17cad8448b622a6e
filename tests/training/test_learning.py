from dataclasses import replace

import numpy as np
import pytest
import torch
from support.games import make_positions, starter_records
from support.networks import ONE_CORE, frozen, tiny_policy, tiny_value, weights

from keima.data.ingest import ingest
from keima.data.positions import PositionDataset
from keima.data.settings import IngestSettings
from keima.data.store import GameStore
from keima.go import BLACK, WHITE, Game, sensible_moves
from keima.go.planes import encode
from keima.go.sgf import write_sgf
from keima.networks.rollout import Patterns, RolloutPolicy
from keima.training.fit import fit
from keima.training.patterns import PatternModule
from keima.training.reinforce import Episode, ReinforceModule
from keima.training.settings import RlSettings, RolloutSettings, SlSettings, ValueSettings
from keima.training.supervised import PolicyModule, ValueModule

BRIEF = {"warmup_steps": 10, "schedule": "linear", "validation_positions": 1000}


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    parts = starter_records()[:250], starter_records()[250:]
    return [make_positions(tmp_path_factory.mktemp("games"), records) for records in parts]


@pytest.mark.parametrize(
    ("optimizer", "rate"), [("sgd", 0.1), ("adamw", 0.01), ("muon", 0.02), ("shampoo", 0.02)]
)
def test_the_policy_network_learns_with_each_optimiser(splits, tmp_path, optimizer, rate):
    settings = SlSettings(
        steps=200, batch_size=32, optimizer=optimizer, learning_rate=rate, **BRIEF
    )
    module = PolicyModule(tiny_policy(), [(splits[0], 32)], splits[1], settings, ONE_CORE, 0)
    assert module.measure()["validation_top1"] < 0.06
    assert fit(module, tmp_path)[-1]["validation_top1"] > 0.2


def test_the_rollout_and_tree_policies_learn_what_the_core_plays(splits, tmp_path):
    settings = RolloutSettings(steps=100, batch_size=200, learning_rate=0.15, **BRIEF)
    samples = splits[0].samples(splits[0].spread(None))
    patterns = Patterns.mine(samples, settings.patterns.model_dump(), least_count=3)
    module = PatternModule(RolloutPolicy.uniform(patterns), *splits, settings, ONE_CORE, seed=0)
    figures = fit(module, tmp_path)[-1]
    assert figures["validation_tree_top1"] > figures["validation_top1"] > 0.3

    sample, policy = splits[1].take(np.arange(10)), module.policy()
    batch = module.batches().encoder(sample, None)
    losses = module.training_step({name: torch.tensor(array) for name, array in batch.items()})
    for name, logits in (("rollout_loss", policy.policy), ("tree_loss", policy.tree_policy)):
        native = torch.tensor(logits(sample.games).policy)
        expected = torch.nn.functional.cross_entropy(native, torch.tensor(sample.moves))
        torch.testing.assert_close(losses[name], expected)


def value_curves(train, validation, folder, head, steps):
    settings = ValueSettings(
        steps=steps,
        batch_size=64,
        optimizer="muon",
        learning_rate=0.01,
        evaluate_every=steps // 5,
        **BRIEF,
    )
    network = tiny_value(head=head, trunk="residual", depth=1, width=16)
    return fit(ValueModule(network, [(train, 64)], validation, settings, ONE_CORE, 0), folder)


def test_the_value_network_learns_real_results(splits, tmp_path):
    records = starter_records(2000)
    train = make_positions(tmp_path, records[300:])
    figures = value_curves(train, splits[0], tmp_path, "pooled", steps=500)[-1]
    assert figures["validation_mse"] < 0.9 * figures["validation_constant_mse"]


def test_coin_flip_winners_are_memorised_and_the_held_out_error_shows_it(tmp_path):
    winners = np.random.default_rng(0).choice(["B+R", "W+R"], 200)
    games = [replace(r, result=w) for r, w in zip(starter_records(), winners, strict=False)]
    (tmp_path / "twice.sgf").write_text("".join(map(write_sgf, games * 2)))
    ingest([tmp_path / "twice.sgf"], tmp_path, IngestSettings(validation_share=0.3))
    store = GameStore(tmp_path / "games")
    assert len({game.record.actions for game in store}) == len(store) == 200

    train, held_out = (PositionDataset(store, tmp_path, split) for split in ("train", "validation"))
    curves = value_curves(train, held_out, tmp_path, "dense", steps=600)
    assert curves[-1]["loss"] < min(0.75, curves[1]["loss"])
    assert min(point["validation_mse"] for point in curves) > 0.95


def reinforcer(baseline=None, size=5, **changes):
    settings = RlSettings(**{"optimizer": "adamw", "learning_rate": 0.01} | changes)
    return ReinforceModule(tiny_policy(size), baseline, 0.5, settings, ONE_CORE, seed=0)


@pytest.mark.parametrize("has_baseline", [False, True])
def test_the_policy_gradient_is_the_papers(has_baseline):
    baseline = tiny_value(19) if has_baseline else None
    module = reinforcer(baseline, size=19)  # large enough to need several chunks
    game = Game(19, 0.5).after([*range(0, 140, 2), 361, 361])
    module.policy_loss([Episode(game, BLACK), Episode(game, WHITE)]).backward()

    network = tiny_policy(19)
    for turn, action in enumerate(game.actions[:-2]):
        state = [Game(19).after(game.actions[:turn])]
        logits = network(torch.tensor(encode(state)).float())[0]
        logits = logits.masked_fill(~torch.tensor(sensible_moves(state)[0]), -torch.inf)
        outcome = np.sign(game.black_score()) * (-1) ** turn
        advantage = outcome - (frozen(baseline)(state)[0] if baseline else 0)
        (-logits.log_softmax(0)[action] * advantage).backward()
    for ours, plain in zip(module.network.parameters(), network.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, plain.grad, atol=1e-4, rtol=1e-3)


def test_reinforce_learns_to_beat_its_start_while_the_pool_grows(tmp_path):
    module = reinforcer(steps=30, batch_size=32, pool_every=10, validation_games=200)
    assert 0.4 < module.measure()["win_rate_against_sl"] < 0.6
    figures = fit(module, tmp_path)[-1]
    assert figures["win_rate_against_sl"] > 0.7
    assert figures["pool"] == 3


def test_a_learnt_sharpness_is_folded_into_the_policy(tmp_path):
    shape = {"steps": 3, "batch_size": 4, "validation_games": 2}
    module = reinforcer(learning_rate=1e-9, sharpness_rate=0.2, **shape)
    fit(module, tmp_path)
    factor = np.exp(module.sharpness.item() * 0.2 / 1e-9)
    before, after = (frozen(net)([Game(5)]) for net in (tiny_policy(5), module.policy()))
    assert 0.02 < abs(np.log(factor)) < 0.65
    assert after == pytest.approx(before * factor, abs=1e-5)


def test_reinforce_resumes_with_its_pool(tmp_path):
    shape = {"batch_size": 4, "pool_every": 2, "validation_games": 2}
    whole, resumed = reinforcer(steps=8, **shape), reinforcer(steps=8, **shape)
    fit(whole, tmp_path / "whole")
    fit(reinforcer(steps=5, **shape), tmp_path / "resumed")
    fit(resumed, tmp_path / "resumed")
    assert len(resumed.pool) == 4
    assert torch.equal(weights(resumed), weights(whole))


def test_threads_share_rls_games_and_change_no_result(tmp_path):
    settings = RlSettings(steps=2, batch_size=7, learning_rate=0.01, validation_games=2)
    learnt = []
    for threads in (0, 3):
        network, resources = tiny_policy(), ONE_CORE.model_copy(update={"loader_workers": threads})
        fit(ReinforceModule(network, None, 7.5, settings, resources, 0), tmp_path / str(threads))
        learnt.append(weights(network))
    assert abs(learnt[0] - weights(tiny_policy())).max() > 1e-3
    assert abs(learnt[0] - learnt[1]).max() < 1e-5
