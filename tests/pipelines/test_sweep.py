import sys
from pathlib import Path

import pandas as pd
import pytest
from support import tracking
from support.commands import run

from keima import KeimaError
from keima.pipeline.experiments.grid import parse_grid, plan_runs
from keima.stages.recipe import load_recipe
from pipelines.graph import Defaults, SweepPlan, build

ROOT = Path(__file__).parents[2]


def sweep_graph(vary, seeds):
    recipe = load_recipe("smoke")
    sweep = SweepPlan(plan_runs(recipe, parse_grid([vary]), seeds), 2)
    return build(recipe, Defaults(), sweep=sweep).pipeline_spec.root.dag.tasks


def test_a_stage_waits_for_an_earlier_run_only_if_their_work_is_the_same():
    tasks = sweep_graph("sl_policy.network.width=16,32", 2)

    def waits(stage, number):
        prefix = f"{stage}-"
        earlier = tasks[f"{prefix}{number}"].dependent_tasks
        return [name for name in earlier if name == stage or name.removeprefix(prefix).isdigit()]

    assert [waits("ingest", n) for n in (2, 3, 4)] == [["ingest"], ["ingest-2"], ["ingest-3"]]
    shared = [waits("rollout-policy", n) for n in (2, 3, 4)]
    assert shared == [["rollout-policy"], [], ["rollout-policy-3"]]
    assert not any(waits("sl-policy", n) for n in (2, 3, 4))
    assert {"push", "push-2", "push-3", "push-4"} <= set(tasks["compare"].dependent_tasks)


def test_a_sweep_that_is_too_large_is_refused():
    with pytest.raises(KeimaError, match="Submit it in parts"):
        sweep_graph("sl_policy.network.width=16,32", 20)


@pytest.mark.slow
def test_a_local_sweep_is_one_run_with_one_table(own_store, tmp_path):
    options = ("--recipe=smoke", "--set=resources.cores=1", "--volume", tmp_path, "--seeds=1")
    arms = ("--vary=value.steps=20,30", "--pairing-games=2")
    result = run(
        sys.executable, "-m", "pipelines", "local", *options, *arms, cwd=ROOT, seconds=1500
    )
    (table,) = tmp_path.glob("sweeps/*/results.csv")
    assert result.stdout.endswith(f"Report: {table.with_name('index.html')}\n")
    assert list(pd.read_csv(table)["arm"]) == ["steps=20", "steps=30"]
    assert [len(tracking.runs(stage=stage)) for stage in ("sl-policy", "value")] == [1, 2]
    (sweep,) = (each for each in tracking.runs() if "keima.sweep" in each.data.tags)
    parents = [each for each in tracking.runs() if "keima.pipeline" in each.data.tags]
    assert [each.data.tags["mlflow.parentRunId"] for each in parents] == [sweep.info.run_id] * 2
