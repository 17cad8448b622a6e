from pathlib import Path

import pytest
from support.commands import run

from keima.pipeline.experiments.comparison import group_runs
from keima.pipeline.experiments.pool import default_player
from keima.pipeline.experiments.runs import GAMES, Run, find_run, workspace_run
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare
from keima.pipeline.workspace.times import Stopwatch, read_times, record_time

ALL = ("sl-policy", "rl-policy", "value", "policy-value")


def made(name="", stages=ALL, **settings):
    own = {key.replace("__", "."): value for key, value in settings.items()}
    return Run(name, Path(), {"graph": "alphago", "seed": 0} | own, None, stages)


@pytest.mark.parametrize(
    ("key", "stages", "player"),
    [
        ("policy_value__width", ALL, "alphago"),
        ("ingest__test_share", ALL, "alphago"),
        ("sl_policy__network__width", ALL, "alphago,uses=rvp"),
        ("search__mixing", ALL, "alphago,uses=rvp"),
        ("rl_policy__steps", ALL[:2], "policy,priors=rl"),
        ("sl_policy__steps", ALL[:1], "policy,priors=sl"),
    ],
)
def test_the_player_is_one_that_all_runs_have_and_their_difference_affects(key, stages, player):
    assert default_player([made(**{key: 1}), made(stages=stages, **{key: 2})]) == player


def test_runs_of_other_code_are_another_arm():
    runs = [made(f"{code}{seed}", code=code, seed=seed) for code, seed in ("a0", "b1", "a2", "b0")]
    found = {arm.name: [run.name for run in arm.runs] for arm in group_runs(runs)}
    assert found == {"code=a": ["a0", "a2"], "code=b": ["b1", "b0"]}


def test_a_stages_time_is_that_of_its_attempts_up_to_its_extent(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("keima.pipeline.workspace.times.time.monotonic", lambda: now[0])
    for output, steps, seconds in (("a", 30, 3), ("b", 20, 2), ("c", 40, 1)):
        stopwatch = Stopwatch(tmp_path / "stage", steps)
        now[0] += seconds
        record_time(tmp_path, output, stopwatch.total())
    times = read_times(tmp_path, {name: name for name in "abcd"})
    assert {name: each.seconds for name, each in times.items()} == {"a": 3, "b": 2, "c": 6}


def test_stale_models_keep_the_settings_and_games_that_made_them(workspace, tmp_path, capsys):
    before = find_run(str(workspace), tmp_path).settings
    assert "has changed" not in capsys.readouterr().err
    changes = ["sl_policy.network.width=24", "value.learning_rate=1.0e-9", "seed=7", "komi=6.5"]
    prepare(workspace, overrides=changes)
    assert find_run(str(workspace), tmp_path).settings == before
    assert "has changed since its sl-policy stage ran" in capsys.readouterr().err

    (workspace / "data/new.sgf").write_text("(;SZ[9];B[ee])")
    stale, current = find_run(str(workspace), tmp_path), workspace_run(workspace, "")
    assert stale.settings[GAMES] != current.settings[GAMES]


@pytest.mark.usefixtures("own_store")
def test_a_stage_that_ran_without_dvc_has_the_current_settings(workspace, tmp_path):
    run_stage(workspace, prepare(workspace, overrides=["value.learning_rate=1.0e-9"]), "value")
    assert find_run(str(workspace), tmp_path).settings["value.learning_rate"] == 1e-9
    run("dvc", "commit", "--force", "value", cwd=workspace)
    prepare(workspace, overrides=["value.learning_rate=0.5"])
    assert find_run(str(workspace), tmp_path).settings["value.learning_rate"] == 1e-9
