import sys
from pathlib import Path

import pandas as pd
import pytest
from support import tracking
from support.commands import run
from support.kfp_spec import Compiled

from keima.kubeflow.arms import _overrides, shared_stages
from keima.pipeline.experiments.grid import parse_grid, plan_runs
from keima.stages.recipe import load_recipe

ROOT = Path(__file__).parents[2]


def recipes_of(vary, seeds):
    return [run.recipe for run in plan_runs(load_recipe("smoke"), parse_grid([vary]), seeds)]


def test_a_run_waits_for_an_earlier_one_only_where_their_work_is_the_same():
    assert shared_stages(recipes_of("sl_policy.network.width=16,32", 2)) == [
        [],
        [(0, "ingest"), (0, "rollout-policy")],
        [(0, "ingest")],
        [(0, "ingest"), (2, "rollout-policy")],
    ]


def test_runs_that_continue_one_training_wait_for_each_other():
    waits = shared_stages(recipes_of("value_games.games=60,90,120", 1))
    assert [[run for run, stage in own if stage == "value-games"] for own in waits] == [
        [],
        [0],
        [1],
    ]


def test_arms_share_a_graph_unless_their_stages_differ():
    first, *_, last = recipes_of("search.mixing=0,1", 2)
    assert _overrides(first, last) == "seed=1 search.mixing=1.0"
    assert _overrides(*recipes_of("policy_value.enabled=false,true", 1)) is None


def test_the_graph_does_not_grow_with_the_runs(tmp_path):
    vary = "--vary=search.mixing=0,0.25,0.5,1"
    few, many = (Compiled(tmp_path / "s.yaml", vary, f"--seeds={seeds}") for seeds in (1, 25))
    assert set(many.pod_tasks()) == {"arms", "compare", "close"}
    assert len(many.text) - len(few.text) < 10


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
