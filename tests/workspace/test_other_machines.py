"""Workspaces under other people's schedulers, git settings and locales, and handed over."""

import ast
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import tracking
from support.commands import call, run, stages_run, stale_stages
from support.gtp import gtp

import keima
from keima.base.files import path_digest
from keima.models.registry.connection import open_experiment
from keima.models.resolve import SHIPPED_POLICY_VALUE
from keima.pipeline.tracking.client import deliver
from keima.pipeline.tracking.outbox import Address, LogEntry, Outbox
from keima.pipeline.workspace import dvc
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare, read_recipe
from keima.stages.table import stage_table

SLURM = {"JOB_ID": 4711, "JOB_NAME": "train.sh", "NTASKS": 4, "PROCID": 0, "LOCALID": 0}
SLURM |= {"NODEID": 0, "NODELIST": "127.0.0.1"}
COMMIT = ("git", "-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "-m", "Run")


@pytest.mark.parametrize("devices", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_it_trains_inside_a_slurm_job(workspace, smoke, devices):
    environment = {f"SLURM_{name}": str(value) for name, value in SLURM.items()}
    shutil.rmtree(workspace / "out/sl-policy")
    options = (f"--set=resources.devices={devices}",)
    run("keima", "stage", "sl-policy", *options, cwd=workspace, env=environment)
    weights = (root / "out/sl-policy/model.safetensors" for root in (smoke, workspace))
    assert len(set(map(path_digest, weights))) == devices


def test_the_users_git_settings_do_not_stop_a_workspace(tmp_path):
    (tmp_path / "ignore").write_text("*.lock\n*.dvc\n*.yaml\n")
    (tmp_path / "hooks").mkdir()
    (tmp_path / "hooks/pre-commit").symlink_to(shutil.which("false"))
    core = f"[core]\nexcludesFile = {tmp_path}/ignore\nhooksPath = {tmp_path}/hooks\n"
    (tmp_path / ".gitconfig").write_text(f"{core}[commit]\ngpgsign = true\n")
    home, root = {"HOME": str(tmp_path)}, tmp_path / "workspace"
    run("keima", "init", root, "--recipe=smoke", env=home)
    run("dvc", "repro", "code", cwd=root, env=home)
    assert {"data.dvc", "dvc.yaml"} < set(run("git", "ls-files", cwd=root).stdout.split())
    assert run("git", "status", "--short", cwd=root, env=home).stdout == "?? dvc.lock\n"


def test_an_accent_in_an_ascii_locale(tmp_path):
    (tmp_path / "café.yaml").write_text("extends: zero-smoke\n")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = run("keima", "init", "new", "--recipe=café.yaml", cwd=tmp_path, env=ascii_only)
    assert "'café'" in result.stdout
    assert read_recipe(tmp_path / "new").name == "café"
    (tmp_path / "café.sgf").write_text("(;SZ[9];B[ee])")
    with gtp("uct", cwd=tmp_path, env=ascii_only) as engine:
        assert engine("loadsgf café.sgf") == "white"


def test_every_text_file_is_opened_with_an_encoding():
    def lacks_one(call):
        name, keywords = getattr(call.func, "attr", ""), {each.arg for each in call.keywords}
        modes = [each.value for each in call.args[:1] if isinstance(each, ast.Constant)]
        is_text = name in ("read_text", "write_text") or ("text" in keywords and name == "run")
        return (
            is_text or (name == "open" and modes in (["w"], ["r"]))
        ) and "encoding" not in keywords

    assert [
        f"{file.name}:{node.lineno}"
        for file in Path(keima.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Call) and lacks_one(node)
    ] == []


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_moved_store_keeps_its_files(own_store, tmp_path, monkeypatch, relocate):
    files = SHIPPED_POLICY_VALUE
    address = Address(tag="keima.work", key="1", name="value")
    deliver(LogEntry(to=address, model={"keima.output": "1"}), files)
    relocate(own_store, moved := tmp_path / "new home")
    monkeypatch.setenv("KEIMA_HOME", str(moved))
    deliver(LogEntry(to=address.model_copy(update={"key": "2"})), files)
    client, _ = open_experiment()
    for each in tracking.runs():
        assert "model.json" in [file.path for file in client.list_artifacts(each.info.run_id)]
    assert client.get_model_version_download_uri("keima-value", "1").startswith(moved.as_uri())
    assert len(list(moved.rglob("model.json"))) == 3
    assert own_store.exists() == (relocate is shutil.copytree)


def test_artifacts_that_the_user_keeps_elsewhere_are_left_there(own_store, tmp_path):
    (own_store / "artifacts").mkdir()
    location = (tmp_path / "unmounted/artifacts").as_uri()
    theirs = tracking.client().create_experiment("theirs", location)
    tracking.client().create_run(theirs)
    assert open_experiment()[0].get_experiment(theirs).artifact_location == location


def test_a_frozen_stage_stays_frozen(workspace):
    run("dvc", "freeze", "sl-policy", cwd=workspace)
    prepare(workspace, overrides=["policy_value.enabled=true"])
    stages = yaml.safe_load((workspace / "dvc.yaml").read_text())["stages"]
    assert [name for name, entry in stages.items() if entry.get("frozen")] == ["sl-policy"]
    assert "policy-value" in stages


def test_the_users_own_stages_stay(workspace):
    run("dvc", "stage", "add", "-n", "zero-notes", "-d", "out/value", "echo done", cwd=workspace)
    graph = workspace / "dvc.yaml"
    text = graph.read_text().replace("cmd: echo done", "cmd: echo done  # mine")
    graph.write_text(text.replace("metrics: [", "metrics: [mine.json, "))
    run("dvc", "repro", "--single-item", "zero-notes", cwd=workspace)
    recipe = prepare(workspace, overrides=["policy_value.enabled=true"])
    content = yaml.safe_load(graph.read_text())
    assert {"zero-notes", "policy-value"} < content["stages"].keys()
    own = [f"out/{stage.name}/metrics.json" for stage in reversed(stage_table(recipe))]
    assert content["metrics"] == [*own, "mine.json"]
    assert "# mine" in graph.read_text()
    assert "zero-notes" in dvc.read_file(workspace / "dvc.lock")["stages"]
    written = graph.read_text()
    assert (prepare(workspace), graph.read_text()) == (recipe, written)

    graph.write_text(written.replace("zero-notes", "ownership: {cmd: echo}\n  other"))
    assert "Mend or delete it" in call("init", cwd=workspace, status=2).stderr


@pytest.mark.slow
@pytest.mark.ci
def test_a_clone_needs_only_plain_dvc(workspace, tmp_path):
    dvc.set_remote(workspace, str(tmp_path / "remote"))
    dvc.push(workspace)
    run("git", "add", ".", cwd=workspace)
    run(*COMMIT, cwd=workspace)
    run("git", "clone", workspace, clone := tmp_path / "clone")
    run("dvc", "pull", cwd=clone)
    assert stages_run(run("dvc", "repro", cwd=clone).stdout) == ["code"]


@pytest.mark.slow
def test_a_temporary_experiment_keeps_its_figures_while_the_store_is_down(workspace, monkeypatch):
    run("git", "add", ".", cwd=workspace)
    run(*COMMIT, cwd=workspace)
    (blocked := workspace.parent / "store").write_text("a file, where a folder is needed")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{blocked}/mlflow.db")
    run("dvc", "exp", "run", "--temp", "-S", "report.positions=50", cwd=workspace)
    assert Outbox(workspace).entries()
    blocked.unlink()
    call("sync", workspace)
    (report,) = tracking.runs(stage="report")
    assert (report.info.status, report.data.params["report.positions"]) == ("FINISHED", "50")


def test_outputs_carry_their_search_settings(workspace, tmp_path):
    run_stage(workspace, prepare(workspace, overrides=["search.exploration=0.7"]), "tournament")
    shutil.copytree(workspace / "out", tmp_path / "fetched/out")
    players = ("alphago,from=fetched,sims=1", "alphago,from=fetched,sims=1,exploration=3,name=b")
    said = call("match", *players, "--games=2", "--workers=1", cwd=tmp_path).stderr
    assert "alphago,from=fetched,sims=1 has exploration=0.7.\nb has exploration=3.0.\n" in said


def test_a_workspace_inside_a_larger_repository_is_tracked_by_it(tmp_path):
    run("git", "init", team := tmp_path / "team")
    (team / ".gitignore").write_text("/scratch/\n")
    for folder in ("projects/go", "scratch/go"):
        call("init", folder, "--recipe=smoke", cwd=team)
    run("git", "add", "projects", cwd=team)
    assert {"projects/go/params.yaml", "projects/go/data.dvc", "projects/go/.dvc/config"} < set(
        run("git", "ls-files", cwd=team).stdout.split()
    )
    assert [git.parent for git in team.glob("*/*/.git")] == [team / "scratch/go"]
    assert stages_run(run("dvc", "repro", "code", cwd=team / "projects/go").stdout) == ["code"]


def test_a_cpu_quota_limits_the_cores(program):
    count = "from keima.base.settings import Resources; print(Resources().core_count())"
    quota = "mount -t tmpfs none /sys/fs/cgroup && echo 100000 100000 > /sys/fs/cgroup/cpu.max"
    script = f"{quota} && {sys.executable} -c '{count}'"
    assert run(*in_namespace(program, 0), "--mount", "sh", "-c", script).stdout == "1\n"


def test_a_user_with_no_name_can_make_a_workspace(program, tmp_path):
    nameless = ("env", "-u", "USER", "-u", "LOGNAME", *in_namespace(program, 54321))
    run(*nameless, "keima", "init", tmp_path / "new", "--recipe=smoke")
    assert (tmp_path / "new/data.dvc").exists()


def in_namespace(program, user):
    """The start of a command that runs as another user, in a namespace of its own."""
    command = (program("unshare"), f"--map-user={user}", f"--map-group={user}")
    if subprocess.run([*command, "true"], check=False).returncode:
        pytest.skip("this system allows no user namespaces")
    return command


def test_with_a_read_only_home_a_stage_runs_and_its_figures_are_queued(workspace, tmp_path):
    (home := tmp_path / "home").touch()  # not even root can write below a file
    shutil.rmtree(workspace / "out/rollout-policy")
    command = ("env", "-u", "KEIMA_HOME", "-u", "XDG_DATA_HOME", f"HOME={home}", "keima")
    assert "Set KEIMA_HOME" in run(*command, "stage", "rollout-policy", cwd=workspace).stderr
    assert (workspace / "out/rollout-policy/model.safetensors").exists()
    assert Outbox(workspace).strays()


def test_outputs_that_the_cache_lacks_are_neither_made_again_nor_lost(workspace, smoke):
    shutil.rmtree(workspace / ".dvc/cache")
    (workspace / "out/value/model.safetensors").write_text("the user's own")
    output = run("dvc", "repro", "code", cwd=workspace)
    assert "did not hold out/value" in output.stderr
    assert stale_stages(workspace) & {"ingest", "sl-policy", "rl-policy", "value"} == {"value"}
    kept = workspace / "work/kept-outputs"
    assert [f.read_text() for f in kept.glob("value-*/*.safetensors")] == ["the user's own"]
    assert list(map(path_digest, kept.glob("sl-policy-*"))) == [
        path_digest(smoke / "out/sl-policy")
    ]
