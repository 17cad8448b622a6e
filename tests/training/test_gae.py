import numpy as np
import pytest
import torch
from support.networks import ONE_CORE, tiny_policy, weights

from keima.go import Game
from keima.training.fit import fit
from keima.training.gae import GaeModule, Trajectory
from keima.training.settings import RlSettings


def module(trunk="residual", **changes):
    content = {"method": "gae", "steps": 3, "batch_size": 8, "optimizer": "muon"}
    content |= {"learning_rate": 0.01, "validation_games": 2, "evaluate_every": 100}
    content |= {"gae": {"updates": 2, "critic_steps": 1}}
    network = tiny_policy(5, trunk, width=16, batch_norm=False)
    return GaeModule(network, None, 0.5, RlSettings(**content | changes), ONE_CORE, 0)


@pytest.mark.parametrize(
    ("decay", "expected"), [(0, [3, 2, 24]), (1, [25, -22, 24]), (0.5, [8, -10, 24])]
)
def test_an_advantage_is_the_movers_gain_in_the_lambda_return(decay, expected):
    game = Game(5, 0.5).after([12, 25, 25])  # Black ends with all 25 points
    before = [Game(5, 0.5).after(game.actions[:turn]) for turn in range(3)]
    assert Trajectory(game, None, [0, 3, 1], before).advantages(decay) == expected


def test_a_run_that_stops_inside_an_iteration_resumes_as_if_it_had_not(tmp_path):
    whole, stopped, resumed = module(), module(), module()
    fit(whole, tmp_path / "whole")
    stopped.settings = stopped.settings.model_copy(update={"steps": 3})  # of the six updates
    fit(stopped, tmp_path / "parts")
    fit(resumed, tmp_path / "parts")
    assert torch.equal(weights(resumed), weights(whole))


@pytest.mark.parametrize("trunk", ["residual", "plain"])
def test_it_learns_to_beat_its_start(tmp_path, trunk):
    gae = {"updates": 4, "kl_weight": 0.02, "sampled_share": 1, "temperature": 1}
    learner = module(trunk, steps=15, batch_size=24, validation_games=100, gae=gae)
    _, point = fit(learner, tmp_path)
    assert point["win_rate_against_sl"] > 0.75
    assert point["ownership_loss"] < np.log(2)
