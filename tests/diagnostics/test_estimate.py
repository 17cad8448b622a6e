"""No test is timed: a trial's work is counted, and its seconds are given."""

import json
from types import SimpleNamespace

import pytest
from support.commands import call, refusal

from keima.base.progress import progress
from keima.networks.inference import NetworkEvaluator
from keima.pipeline.diagnostics import trial
from keima.pipeline.diagnostics.estimate import AbsentGpu, Scaling
from keima.pipeline.diagnostics.machines import Machines
from keima.pipeline.diagnostics.sizes import Sizes
from keima.pipeline.diagnostics.trial import Part, Recorder, StageTrial, run_trial, shrink
from keima.stages.recipe import load_recipe, recipe_names
from keima.stages.table import find_stage, stage_table


def scaled(name, stage, parts, *overrides, gpu=None):
    """Scale up a trial whose parts are given."""
    recipe = load_recipe(name, ["resources.device=cpu", *overrides])
    sizes, chosen = Sizes.of(recipe), find_stage(recipe, stage)
    machine = (Machines.pods if gpu else Machines.here)(recipe).of(chosen)
    return Scaling(sizes, chosen, machine, StageTrial(shrink(sizes), {}, parts), gpu).total()


def test_a_stages_time_is_divided_among_its_loops(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(trial, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    recorder = Recorder()
    with recorder.recording():
        clock.now += 1000
        with progress("training", 3) as advance:
            for seconds in (500, 1, 1):
                clock.now += seconds
                advance(1)
            clock.now += 20
        clock.now += 300
    seconds = {name: part.seconds for name, part in recorder.parts.items()}
    assert seconds == {"overhead": 1500, "steps": 2, "validation": 20, "testing": 300}
    assert NetworkEvaluator.observers == []


def test_steps_are_scaled_and_overhead_is_not():
    parts = {"overhead": Part(7), "steps": Part(11 * 0.01)}  # 12 steps, of which one warms up
    assert scaled("quick", "sl-policy", parts, "resources.devices=1")[0] == pytest.approx(7 + 20)


def test_blocks_of_games_share_the_cores():
    games = "quick", "value-games", {"playing": Part(32)}, "value_games.games=7000"
    seconds = [scaled(*games, f"resources.cores={n}")[0] for n in (1, 4, 14, 27, 99)]
    assert seconds == pytest.approx([250 * rounds for rounds in (28, 7, 2, 2, 1)])


def test_a_gpus_time_follows_from_operations_and_utilisation():
    operations = 3 * 240_000 * 512 * Sizes.of(load_recipe("gpu")).networks["policy"].operations
    seconds, _ = scaled("gpu", "sl-policy", {"steps": Part(99)}, gpu=AbsentGpu("a100", 0.25))
    assert seconds == pytest.approx(operations / (312e12 * 0.25))


def test_slow_cores_keep_a_gpu_waiting():
    small = Sizes.of(shrink(Sizes.of(load_recipe("gpu")))).networks["policy"].description

    def busy(host_seconds):
        games = Part(5 + host_seconds, {small: 10_000}, {small: 5})
        return scaled("gpu", "value-games", {"playing": games}, gpu=AbsentGpu("h100"))[1]

    assert busy(0.3) == {"self-play": pytest.approx(1)}
    assert busy(30)["self-play"] < 0.1


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("smoke", ["value_games={games: 96, games_per_block: 96}", "rl_policy.steps=6"]),
        pytest.param("zero-smoke", ["zero.gate.games=0"], marks=pytest.mark.slow),
    ],
)
def test_the_scaled_trial_evaluates_about_as_many_positions_as_the_real_run(
    tmp_path, name, changes
):
    recipe = load_recipe(name, ["resources={device: cpu, cores: 1}", *changes])
    sizes, machines = Sizes.of(recipe), Machines.here(recipe)
    trials = run_trial(sizes, machines, tmp_path)
    real = tmp_path / "real"
    (real / "out").mkdir(parents=True)
    for stage in stage_table(recipe)[:-1]:
        own = trials[stage.kind]
        if "playing" not in own.parts:
            (real / stage.output).symlink_to(tmp_path / stage.output)
            continue
        recorder = Recorder()
        with recorder.recording():
            trial.run_stage(recipe, stage.name, real)
        repeats = Scaling(sizes, stage, machines.of(stage), own, None).repeats()["playing"]
        expected = repeats * sum(own.parts["playing"].positions.values())
        counted = sum(recorder.parts["playing"].positions.values())
        assert 2 / 3 < expected / counted < 3 / 2, stage.name


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_shrinks_to_small_networks_and_the_same_kinds_of_stage(name):
    recipe = load_recipe(name)
    short = shrink(Sizes.of(recipe))
    assert {s.kind for s in stage_table(short)} == {s.kind for s in stage_table(recipe)}
    networks = [Sizes.of(short).trained_by(stage) for stage in stage_table(short)]
    assert max(network.operations for network in networks) < 50e6


def test_a_trial_needs_no_other_program_and_no_model_from_elsewhere():
    changes = ["tournament.players=[p, gnugo]", "sl_policy.start=models:/mine/1"]
    short = shrink(Sizes.of(load_recipe("quick", changes)))
    assert short.tournament.players == ("p", "random")
    assert "start" not in find_stage(short, "sl-policy").inputs


@pytest.mark.parametrize(
    "name",
    [
        "zero-smoke",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("cluster", "chess-quick", "distil")),
    ],
)
def test_the_command_gives_every_stage_and_says_what_was_not_measured(tmp_path, monkeypatch, name):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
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
    def files():
        return {file: file.lstat().st_mtime_ns for file in workspace.rglob("*")}

    before = files()
    table = call("estimate", workspace, "--set", "value_games.games=100000000").stdout
    (row,) = [line for line in table.splitlines() if line.split()[:1] == ["value-games"]]
    assert row.split()[-1] == "GB"
    assert files() == before
    assert "is no workspace" in refusal("estimate", workspace / "nowhere")
