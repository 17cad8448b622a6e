import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import call, free_port, run
from support.driver import driver

import keima
from keima import _native
from keima.pipeline.diagnostics.doctor import examine
from keima.pipeline.workspace.scaffold import prepare, read_recipe
from keima.stages.recipe import load_recipe


def faults(root, *overrides):
    checks = examine(read_recipe(root, overrides), root)
    return {check.name: f"{check.state}: {check.text}" for check in checks if check.state != "ok"}


def test_a_sound_workspace_passes_and_is_left_as_it_was(workspace, tmp_path):
    run("dvc", "remote", "add", "--default", "mine", tmp_path / "new/remote", cwd=workspace)
    lines = call("doctor", workspace).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 9
    assert lines[-1].endswith("new/remote")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("change", "name", "complaint"),
    [
        ("tournament.uct_simulations=100000000000", "memory", "tournament needs about"),
        ("value_games.games=1000000000000", "disk", "Make room"),
        ("resources.devices=3", "device", "does not divide among 3 ranks"),
    ],
)
def test_a_run_that_the_machine_cannot_hold_is_named(smoke, change, name, complaint):
    found = faults(smoke, "resources.device=cpu", change)
    assert found.keys() == {name}
    assert found[name].startswith("problem")
    assert complaint in found[name]


def test_a_compiler_is_a_must_only_for_torch_compile(smoke, monkeypatch):
    for compiler in ("nowhere++", "false"):
        monkeypatch.setenv("CXX", compiler)
        assert faults(smoke)["compiler"].startswith(f"warning: `{compiler}` is no C++20 compiler")
    assert faults(smoke, "resources.compile=true")["compiler"].startswith("problem")


def test_missing_games_and_programs_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    checks = {check.name: check for check in examine(load_recipe("cpu"), tmp_path)}
    assert "needs 19x19 games" in checks["games"].text
    assert "git is missing" in checks["programs"].text
    assert checks["games"].state == checks["programs"].state == "problem"


def test_a_store_and_remotes_that_cannot_be_reached_are_named(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    (tmp_path / "file").touch()
    run("dvc", "remote", "add", "--default", "mine", tmp_path / "file/remote", cwd=workspace)
    found = faults(workspace)
    assert "problem: Cannot open the MLflow store" in found["MLflow store"]
    assert "problem: Cannot reach" in found["DVC remote"]

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    config = workspace / ".dvc/config"
    endpoint = f"endpointurl = http://127.0.0.1:{free_port()}"
    config.write_text(f"[core]\nremote = s3\n['remote \"s3\"']\nurl = s3://keima/dvc\n{endpoint}\n")
    assert "problem: Cannot reach s3://keima/dvc" in faults(workspace)["DVC remote"]
    config.write_text("[core]\nremote = gone\n")
    assert "`gone` is not defined" in faults(workspace)["DVC remote"]


@pytest.mark.parametrize(
    ("recipe", "state", "status"),
    [pytest.param("quick", "warning", 0, marks=pytest.mark.slow), ("gpu", "problem", 2)],
)
def test_a_driver_that_torch_does_not_use_is_named(tmp_path, recipe, state, status):
    env = driver(tmp_path, 11080)
    result = run("keima", "doctor", "--recipe", recipe, cwd=tmp_path, env=env, status=status)
    (line,) = [line for line in result.stdout.splitlines() if line.split()[1] == "device"]
    assert line.startswith(state)
    assert "CUDA 11.8" in line


@pytest.mark.parametrize(
    ("fault", "complaint"), [("stale", "have changed"), ("missing", "not load")]
)
def test_a_core_that_is_stale_or_missing_is_named(tmp_path, fault, complaint):
    skipped = shutil.ignore_patterns("*.safetensors", "*.so")
    shutil.copytree(Path(keima.__file__).parent, tmp_path / "keima", ignore=skipped)
    sources = shutil.copytree(_native.SOURCES, tmp_path / "keima/_native/src", dirs_exist_ok=True)
    if fault == "stale":
        shutil.copy(_native.go.__file__, tmp_path / "keima/_native")
        (sources / "go/board.cpp").write_text("// edited")
    # Without `site`, the editable install does not lead back to the checkout.
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path), *sys.path]))}
    command = [sys.executable, "-S", "-m", "keima", "doctor"]
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert result.returncode == 2, result.stderr
    (line,) = [line for line in result.stdout.splitlines() if line.startswith("problem")]
    assert complaint in line
    assert "Run `make install`" in line


def test_a_workspace_keeps_its_settings_and_another_recipe_needs_no_games_yet(workspace):
    prepare(workspace, overrides=["value_games.games=1000000000000"])
    own = call("doctor", workspace, "--recipe=smoke", status=2)
    assert own.stderr == "keima: These checks failed: disk.\n"
    other = call("doctor", workspace, "--recipe=cpu")
    assert "this is for a new workspace" in other.stderr
    states = {line.split()[1]: line.split()[0] for line in other.stdout.splitlines()}
    assert [states[name] for name in ("games", "memory", "disk")] == ["warning", "ok", "ok"]


def test_a_missing_opponent_or_game_library_is_named(tmp_path, monkeypatch):
    def programs(name, *overrides):
        checks = examine(load_recipe(name, overrides), tmp_path, is_workspace=False)
        (found,) = [check for check in checks if check.name == "programs"]
        return f"{found.state}: {found.text}"

    # Debian's games folder is searched whatever PATH says, so GNU Go is hidden from the search.
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda n, **k: None if n == "gnugo" else which(n, **k))
    monkeypatch.setitem(sys.modules, "pyspiel", None)
    assert programs("smoke") == "ok: git"
    assert re.match("problem: .*GNU Go", programs("smoke", "tournament.players=[p, gnugo]"))
    assert re.match("problem: .*need OpenSpiel", programs("chess-quick"))


def test_more_ranks_than_gpus_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: (9, 0))
    monkeypatch.setattr("torch.cuda.get_arch_list", lambda: ["sm_90"])
    recipe = load_recipe("smoke", ["resources={device: cuda, devices: 2, precision: fp32}"])
    (found,) = [c for c in examine(recipe, tmp_path, is_workspace=False) if c.name == "device"]
    assert found.state == "problem"
    assert "finds 1 cuda devices. Lower resources.devices" in found.text
