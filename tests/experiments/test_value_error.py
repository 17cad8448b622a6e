import pytest
from support.games import drawn

from keima.networks.rollout import RolloutPolicy
from keima.pipeline.experiments.paper import Budget
from keima.pipeline.experiments.pool import Arm
from keima.pipeline.experiments.runs import workspace_run
from keima.pipeline.experiments.value_error import mean_of_policy_rollouts, value_error
from keima.stages.recipe import load_recipe


def test_a_rollouts_result_is_for_the_side_to_move():
    won = drawn("""
        . X . X .
        X X X X X
        . X . X .
        X X X X X
        . X . X .
    """)
    value = mean_of_policy_rollouts(RolloutPolicy.uniform().policy, count=2, seed=0)
    assert value([won, won.after([won.pass_action])]).value.tolist() == [1, -1]


def test_every_kind_has_an_error_for_each_part_of_the_game(workspace):
    (workspace / "work").mkdir()
    recipe = load_recipe("smoke", ["report.positions=30"])
    arms = {"smoke": Arm("smoke", [workspace_run(workspace, "smoke")])}
    *parts, whole = value_error(recipe, arms, Budget(0, 0, workspace)).numbers()
    assert [int(part["move"]) for part in parts] == sorted(int(part["move"]) for part in parts)
    for kind in ("uniform", "fast", "sl", "rl", "value"):
        assert whole[kind] == pytest.approx(sum(part[kind] for part in parts) / 3)
    assert parts[-1]["fast"] < parts[0]["fast"]
