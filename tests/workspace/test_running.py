import shutil
import signal
import subprocess

import pytest
from support import tracking
from support.commands import run, started, wait_for

from keima.base.files import path_digest, read_json
from keima.base.progress import observed_by
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.runner import make_job, run_stage
from keima.pipeline.workspace.scaffold import prepare, read_recipe
from keima.stages import sl_policy
from keima.stages.table import find_stage

LONG = ["sl_policy.steps=160", "sl_policy.evaluate_every=20", "sl_policy.schedule=constant"]


def rerun(root, stage, *overrides, shard=None):
    """Run a stage in this process, and return the digest of its output."""
    run_stage(root, read_recipe(root, overrides), stage, shard)
    return path_digest(root / "out" / stage)


@pytest.mark.slow
def test_interrupted_training_continues_and_another_width_starts_afresh(workspace, own_store):
    prepare(workspace, overrides=LONG)
    command = ("dvc", "repro", "--single-item", "sl-policy")
    with started(*command, cwd=workspace) as process:
        (checkpoint,) = wait_for(lambda: list(workspace.glob("work/*/checkpoint.pt")))
    assert process.returncode == -signal.SIGKILL
    assert not (workspace / "out/sl-policy").exists()

    saved = checkpoint.read_bytes()
    stage = ("keima", "stage", "sl-policy")
    with started(*stage, cwd=workspace, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: checkpoint.read_bytes() != saved)
        process.terminate()
        assert "resuming after step" in process.stderr.read()
        assert process.wait() == 128 + signal.SIGTERM
    assert not (workspace / "out/sl-policy").exists()
    (tracked,) = tracking.runs(stage="sl-policy")
    assert tracked.info.status == "KILLED"

    resumed = rerun(workspace, "sl-policy")
    (tracked,) = tracking.runs(stage="sl-policy")
    assert tracked.info.status == "FINISHED"
    checkpoint.unlink()
    assert rerun(workspace, "sl-policy") == resumed

    checkpoint.write_text("loading this would fail")
    rerun(workspace, "sl-policy", "sl_policy.network.width=8", "sl_policy.steps=2")
    assert read_json(workspace / "out/sl-policy/model.json")["architecture"]["width"] == 8


def test_a_stopped_stage_publishes_nothing_and_then_resumes(workspace, smoke, own_store, capsys):
    shutil.rmtree(workspace / "out/sl-policy")

    def stop(counters):
        if any(each.label == "training" and each.done == 10 for each in counters):
            signal.raise_signal(signal.SIGTERM)

    recipe = read_recipe(workspace)
    job = make_job(workspace, recipe, find_stage(recipe, "sl-policy"), Sources(), None)
    with observed_by(stop), pytest.raises(SystemExit, match="143"):
        sl_policy.run(job)
    assert not (workspace / "out/sl-policy").exists()
    assert rerun(workspace, "sl-policy") == path_digest(smoke / "out/sl-policy")
    assert "resuming after step 1" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["ingest", "sl-policy", "rollout-policy", "rl-policy", "value"])
def test_equal_work_gives_equal_bytes(workspace, smoke, own_store, stage):
    assert rerun(workspace, stage) == path_digest(smoke / "out" / stage)


@pytest.mark.parametrize(
    ("stage", "cores"),
    [
        ("value-games", 1),
        pytest.param("value-games", 2, marks=pytest.mark.slow),
        pytest.param("tournament", 2, marks=[pytest.mark.slow, pytest.mark.ci]),
    ],
)
def test_shards_and_workers_change_no_game(workspace, own_store, stage, cores):
    blocks = f"{stage.replace('-', '_')}.games_per_block=6"
    unsharded = rerun(workspace, stage, blocks, f"resources.cores={cores}")
    parts = sorted(workspace.glob("work/*/games-*.parquet"))
    for part in parts:
        part.unlink()
    rerun(workspace, stage, blocks, shard=(1, 2))
    assert sum(part.exists() for part in parts) == len(parts) // 2
    rerun(workspace, stage, blocks, shard=(0, 2))
    played = [part.stat().st_mtime_ns for part in parts]
    assert rerun(workspace, stage, blocks) == unsharded
    assert [part.stat().st_mtime_ns for part in parts] == played


def test_a_run_ends_with_the_ratings_and_the_report(smoke, shared):
    lines = (shared / "smoke.txt").read_text().splitlines()
    standings = read_json(smoke / "out/tournament/standings.json")
    for row in standings["rows"]:
        (line,) = [line for line in lines if line.split()[:1] == [row["player"]]]
        assert f" {row['elo']:.0f} " in line
    assert lines[-1] == f"Report: {smoke / 'out/report/index.html'}"
    assert len(list(smoke.glob("out/tournament/sgf/*.sgf"))) == standings["games"]


def test_a_failed_stage_stops_the_run_with_its_own_line(tmp_path):
    (tmp_path / "game.sgf").write_text("(;SZ[13];B[aa])")
    result = run("keima", "run", tmp_path / "new", "--games", tmp_path / "game.sgf", status=2)
    assert result.stderr.splitlines()[-1].startswith("keima: ")
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "new/out/ingest").exists()


def test_gnu_go_can_be_the_anchor(workspace, own_store, program):
    program("gnugo")
    rerun(workspace, "tournament", "tournament={players: [p, gnugo], gnugo_level: 0}")
    standings = read_json(workspace / "out/tournament/standings.json")
    assert (standings["anchor"], standings["endings"]["two_passes"]) == ("gnugo", 2)
    assert [(row["player"], row["points"]) for row in standings["rows"]] == [("gnugo", 2), ("p", 0)]
