"""The speeds are given here, since no test is timed."""

import json
from types import SimpleNamespace

import pytest
from support.commands import call, refusal

from keima.pipeline.diagnostics.estimate import AbsentGpu, Timer, busy_share
from keima.pipeline.diagnostics.machines import Machines
from keima.pipeline.diagnostics.sizes import Sizes
from keima.pipeline.diagnostics.workload import phases
from keima.stages.recipe import load_recipe
from keima.stages.table import find_stage


def timed(name, stage, *overrides, gpu=None, call=30e-6):
    recipe = load_recipe(name, ["resources.device=cpu", *overrides])
    chosen = find_stage(recipe, stage)
    machine = (Machines.pods if gpu else Machines.here)(recipe).of(chosen)
    speeds = SimpleNamespace(call=lambda _: call, network=lambda *_: 1e-3, crowding=1)
    return Timer(speeds, gpu).stage(phases(Sizes.of(recipe), chosen, machine), machine)


def test_training_takes_its_positions_time_and_games_share_the_cores():
    seconds = timed("quick", "sl-policy", "resources.devices=1")[0]
    assert seconds == pytest.approx(2000 * 128 * 1.03e-3, rel=0.1)
    games = "quick", "value-games", "value_games.games=7000"
    seconds = [timed(*games, f"resources.cores={n}")[0] for n in (1, 4, 14, 27, 99)]
    assert [each / seconds[-1] for each in seconds] == pytest.approx([28, 7, 2, 2, 1])


def test_a_gpus_time_follows_from_operations_and_utilisation():
    operations = 3 * 240_000 * 512 * Sizes.of(load_recipe("gpu")).policy.operations
    seconds, _ = timed("gpu", "sl-policy", gpu=AbsentGpu("a100", 0.25))
    assert seconds == pytest.approx(operations / (312e12 * 0.25), rel=0.02)


@pytest.mark.parametrize("stage", ["sl-policy", "value"])
def test_cluster_fills_the_50_gpus_that_paper_leaves_idle(stage):
    recipe, h100 = load_recipe("cluster"), AbsentGpu("h100")
    assert recipe.cluster.nodes(stage) * recipe.cluster.pod(stage).gpus == 50
    assert timed("cluster", stage, gpu=h100)[1]["batches"] > 0.95
    assert timed("paper", stage, gpu=h100)[1]["batches"] < 0.15
    assert timed("cluster", stage, gpu=h100, call=2e-3)[1]["batches"] < 0.3


def test_workers_that_wait_for_a_gpu_keep_it_as_busy_as_queueing_theory_says():
    assert busy_share(1, 3, 1) == pytest.approx(1 / 4)
    assert busy_share(2, 1, 1) == pytest.approx(4 / 5)


@pytest.mark.parametrize("name", ["cluster", "chess-quick"])
def test_the_command_gives_every_stage_and_says_what_was_not_measured(tmp_path, name):
    found = json.loads(call("estimate", "--recipe", name, "--json", cwd=tmp_path).stdout)
    stages, total = found["stages"], found["total"]
    assert [stage["stage"] for stage in stages[-2:]] == ["tournament", "report"]
    assert total["seconds"] == pytest.approx(sum(stage["seconds"] for stage in stages))
    assert total["memory_bytes"] == max(stage["memory_bytes"] for stage in stages)
    assert ("h100 was not measured" in found["method"]) == (name == "cluster")
    if name == "cluster":
        assert stages[1]["gpu_hours"] == pytest.approx(50 * stages[1]["seconds"] / 3600)
    assert list(tmp_path.iterdir()) == []


def test_a_workspace_is_estimated_and_left_as_it_was(workspace):
    before = (workspace / "params.yaml").read_bytes()
    table = call("estimate", workspace, "--set", "value_games.games=100000000").stdout
    (row,) = [line for line in table.splitlines() if line.split()[:1] == ["value-games"]]
    assert row.split()[-1] == "GB"
    assert (workspace / "params.yaml").read_bytes() == before
    assert "is no workspace" in refusal("estimate", workspace / "nowhere")
