from dataclasses import replace

import numpy as np
import pytest
import torch
from support.games import make_positions
from support.networks import ONE_CORE, frozen, tiny_policy

from keima.go import BLACK, WHITE, Game
from keima.go.record import Record
from keima.stages.rl_policy import MODULES
from keima.training.fit import fit
from keima.training.reinforce import Episode
from keima.training.settings import RlSettings, SlSettings
from keima.training.supervised import PolicyModule

WON_BY_BLACK = Game(5, 0.5).after([12, 0, 6, 25, 25])


def module(method, **changes):
    settings = RlSettings(method=method, optimizer="adamw", learning_rate=0.01, **changes)
    return MODULES[method](tiny_policy(5), None, 0.5, settings, ONE_CORE, 0)


@pytest.mark.parametrize(("weighting", "favourite"), [("equal", 0), ("result", 12)])
def test_result_weighted_imitation_prefers_the_winners_move(tmp_path, weighting, favourite):
    lost = Record(5, 0.5, (0,), result="W+R")
    games = make_positions(tmp_path, [lost] * 9 + [replace(lost, actions=(12,), result="B+R")])
    settings = SlSettings(steps=40, batch_size=32, weighting=weighting, warmup_steps=0)
    learner = PolicyModule(tiny_policy(5), [(games, 32)], games, settings, ONE_CORE, 0)
    fit(learner, tmp_path)
    best = frozen(learner.network)([Game(5)]).argmax()
    assert best in {0: (0, 4, 20, 24), 12: (12,)}[favourite]


def test_the_actor_follows_the_advantage_and_the_critic_the_result():
    learner, plain = module("actor-critic"), module("reinforce")
    last = learner.critic[-1]
    last.weight.data.zero_()
    last.bias.data.fill_(np.arctanh(0.75))
    for each in (learner, plain):
        each.policy_loss([Episode(WON_BY_BLACK, BLACK)]).backward()
    for ours, theirs in zip(learner.network.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, (1 - 0.75) * theirs.grad)
    assert last.bias.grad.item() == pytest.approx(-2 * (1 - 0.75) * (1 - 0.75**2))


def test_q_learning_moves_each_played_moves_score_to_its_result():
    learner = module("q-learning")
    optimizer = learner.configure_optimizers()
    for _ in range(60):
        optimizer.zero_grad()
        learner.policy_loss([Episode(WON_BY_BLACK, colour) for colour in (BLACK, WHITE)]).backward()
        optimizer.step()
    scores = np.tanh(0.1 * frozen(learner.network)([Game(5), Game(5).after([12])]))
    assert (scores[0, 12], scores[1, 0]) == pytest.approx((1, -1), abs=0.2)


@pytest.mark.parametrize("method", ["actor-critic", "q-learning"])
@pytest.mark.slow
def test_each_learns_to_beat_its_start(tmp_path, method):
    learner = module(method, steps=30, batch_size=32, validation_games=200, epsilon=0.2)
    assert fit(learner, tmp_path)[-1]["win_rate_against_sl"] > 0.65
