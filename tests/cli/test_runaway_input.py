"""Input that would cost without limit, or would crash, gets one line."""

import json
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
import safetensors.numpy
from support.commands import call, run, started, wait_for

from keima.base.errors import KeimaError
from keima.go import Game
from keima.models.resolve import SHIPPED_POLICY_VALUE
from keima.players.engine.time_control import Clock
from keima.stages.recipe import load_recipe

BOMB = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
BUSY_ENGINE = """
import os, pathlib, sys
for line in sys.stdin:
    if "genmove" in line and "known" not in line:
        pathlib.Path(f"{os.getpid()}.pid").touch()
        while True:
            os.read(0, 1)
    print("= 2\\n" if "protocol" in line else "= \\n", flush=True)
"""


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            "sl_policy: {steps: 1}\nseed: 1\nsl_policy: {}",
            "'sl_policy' is given twice, on lines 1 and 3",
        ),
        ("value:\n  steps: 1\n  steps: 2", "'steps' is given twice, on lines 2 and 3"),
        (BOMB, "over 100,000 values"),
        ("value: &own {network: *own}", "an anchor contains itself"),
        ("value: " + "[" * 500 + "]" * 500, "nested too deeply"),
        ("graph: zero\ngenerations: 1000000000", "generations cannot be 1000000000"),
        ("graph: zero\ngenerations: 100000\ngenerations_per_stage: 1", "2,000 stages"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_recipe_is_refused(tmp_path, text, complaint):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(KeimaError, match=complaint):
        load_recipe(tmp_path / "recipe.yaml")


def test_a_merged_anchor_may_be_overridden(tmp_path):
    text = "value: &short {steps: 5, batch_size: 4}\nsl_policy: {<<: *short, steps: 7}"
    (tmp_path / "recipe.yaml").write_text(text)
    own = load_recipe(tmp_path / "recipe.yaml").sl_policy
    assert (own.steps, own.batch_size) == (7, 4)


@pytest.mark.parametrize(
    ("option", "complaint"), [("--games=1000000000", "100000"), ("--handicap=1", "2 to 9 stones")]
)
def test_a_match_refuses_an_impossible_option(tmp_path, option, complaint):
    assert complaint in call("match", "random", "random", option, cwd=tmp_path, status=2).stderr


def test_a_warm_up_longer_than_the_training_is_reported(workspace):
    call("init", "--set=rollout_policy={steps: 2, warmup_steps: 9}", cwd=workspace)
    result = run("keima", "stage", "rollout-policy", cwd=workspace)
    assert "rollout_policy.warmup_steps is 9, and there are only 2 steps" in result.stderr


def test_byo_yomi_uses_the_seconds_that_are_reported_for_this_move():
    clock = Clock(600, 30, periods=5)
    clock.report(4, 1)
    assert 3 < max(clock.allot(Game(9, 7.5))) < 4
    clock.spend(3.5)
    assert 29 < max(clock.allot(Game(9, 7.5))) < 30


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_match_leaves_no_engine_running(tmp_path, number, workers):
    (tmp_path / "engine.py").write_text(BUSY_ENGINE)
    command = ("match", f"gtp:{sys.executable} engine.py", "random", f"--workers={workers}")
    with started("keima", *command, cwd=tmp_path, stderr=subprocess.PIPE) as match:
        wait_for(lambda: len(list(tmp_path.glob("*.pid"))) == workers)
        engines = [psutil.Process(int(file.stem)) for file in tmp_path.glob("*.pid")]
        match.send_signal(number)
        assert match.wait(60) == 128 + number
        survivors = [each for each in psutil.wait_procs(engines, 5)[1] if each.status() != "zombie"]
        for engine in survivors:
            engine.kill()
        assert (survivors, b"Traceback" in match.communicate()[1]) == ([], False)


@pytest.mark.parametrize("fault", ["encoder", "weights"])
def test_a_model_that_cannot_run_is_refused_by_each_command(tmp_path, fault):
    model = shutil.copytree(SHIPPED_POLICY_VALUE, tmp_path / "model")
    if fault == "encoder":
        described = json.loads((model / "model.json").read_text())
        (model / "model.json").write_text(json.dumps(described | {"encoder": "history"}))
    else:
        weights = safetensors.numpy.load_file(model / "model.safetensors")
        huge = {name: array.astype("f") * 1e30 for name, array in weights.items()}
        safetensors.numpy.save_file(huge, model / "model.safetensors")
    (tmp_path / "a.sgf").write_text("(;SZ[9]RE[B+R];B[ee];W[cc])")
    for command in (
        ("match", "alphago,from=model,sims=2", "random", "--games=2", "--workers=1"),
        ("review", "a.sgf", "--player=alphago,from=model,sims=2"),
        ("evaluate", "model", "a.sgf"),
        ("export", "model", "--onnx=model.onnx"),
    ):
        line = call(*command, cwd=tmp_path, status=2).stderr.splitlines()[-1]
        assert ("encoder history makes 17" if fault == "encoder" else "overflow") in line
    assert not list(tmp_path.glob("*onnx*"))


def test_an_interrupted_export_leaves_nothing(tmp_path):
    command = ("keima", "export", "shipped", "--bundle=bundle")
    (scratch := tmp_path / "scratch").mkdir()
    environment = {"TMPDIR": str(scratch)}
    with started(*command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE) as export:
        wait_for(lambda: any(each.is_dir() for each in scratch.glob("tmp*")))
        export.send_signal(signal.SIGINT)
        complaint = export.communicate(timeout=60)[1]
    assert (export.returncode, complaint, [*tmp_path.iterdir()]) == (130, b"", [scratch])
    assert not list(scratch.glob("tmp*"))
