import pytest

from keima import KeimaError
from keima.pipeline.experiments.grid import parse_grid, plan_runs
from keima.stages.recipe import load_recipe

SMOKE = load_recipe("smoke", ["seed=5"])


def test_every_arm_runs_with_one_seed_before_any_with_the_next():
    grid = parse_grid(["sl_policy.network.width=16,32", "value.learning_rate=1e-5"])
    found = [
        (
            run.arm,
            run.recipe.seed,
            run.recipe.sl_policy.network.width,
            run.recipe.value.learning_rate,
        )
        for run in plan_runs(SMOKE, grid, 2)
    ]
    assert found == [
        (f"width={width} learning_rate=1e-5", seed, width, 1e-5)
        for seed in (5, 6)
        for width in (16, 32)
    ]


def test_a_value_may_be_a_list_or_several_settings():
    grid = parse_grid(
        ["sl_policy.network={depth: 2, width: 8},{planes: 4}", "sl_policy.drop_at=[1, 2]"]
    )
    first, second = plan_runs(SMOKE, grid, 1)
    assert (first.arm, second.arm) == ("depth=2 width=8 drop_at=[1, 2]", "planes=4 drop_at=[1, 2]")
    assert (second.recipe.sl_policy.network.depth, second.recipe.sl_policy.drop_at) == (1, (1, 2))


def test_keys_that_end_alike_are_named_whole():
    (run,) = plan_runs(SMOKE, parse_grid(["sl_policy.steps=3", "value.steps=4"]), 1)
    assert run.arm == "sl_policy.steps=3 value.steps=4"


def test_later_values_are_added():
    assert parse_grid(["a=2,3", "b=x"], {"a": [1, 2]}) == {"a": [1, 2, 3], "b": ["x"]}


@pytest.mark.parametrize(
    ("texts", "complaint"),
    [
        (["sl_policy.network.widht=1,2"], "Did you mean sl_policy.network.width"),
        (["sl_policy.steps=1,-2"], "sl_policy.steps cannot be -2"),
        (["sl_policy.steps"], "Write KEY=A,B"),
        (["sl_policy.steps=[1"], "Write KEY=A,B"),
        (["seed=1,2"], "--seeds"),
        (["komi=6.5,7.5"], "one graph, game, board and komi"),
        (["resources.cores=1,2"], "give the same results"),
        (["sl_policy.network.trunk=residual,nowhere:trunk"], "Cannot import the plug-in"),
        ([f"{key}.steps=1,2,3,4,5,6,7,8" for key in ("sl_policy", "rl_policy", "value")], "1,536"),
    ],
)
def test_a_bad_grid_is_refused(texts, complaint):
    with pytest.raises(KeimaError, match=complaint):
        plan_runs(SMOKE, parse_grid(texts), 3)
