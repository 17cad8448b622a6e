import os
import shutil
import signal
import sys
import sysconfig
from pathlib import Path

import pytest
from filelock import FileLock
from support.commands import run
from support.pieces import PIECE_SMOKE

from keima.base.process import collect_garbage_rarely, turn_off_telemetry

turn_off_telemetry()
collect_garbage_rarely()
# A shell starts a background job with SIGINT ignored, which the tested commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    config.addinivalue_line("markers", "ci: a slow test that CI runs too")


def pytest_collection_modifyitems(items):
    """The second worker starts in the middle, and so has work while the first runs `smoke`."""
    items.sort(key=lambda item: "smoke" not in item.fixturenames)


@pytest.fixture(scope="session")
def shared(tmp_path_factory, worker_id):
    """A folder that all test processes see."""
    base = tmp_path_factory.getbasetemp()
    return base if worker_id == "master" else base.parent


@pytest.fixture(scope="session", autouse=True)
def _environment(shared, tmp_path_factory):
    """Keep the tests away from the user's own runs, and each process on one thread."""
    os.chdir(tmp_path_factory.mktemp("cwd"))  # a player takes the current folder's models
    os.environ |= {
        "KEIMA_HOME": str(shared / "home"),
        "DVC_SITE_CACHE_DIR": str(shared / "dvc"),
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"], "/usr/games"]),
        "OMP_NUM_THREADS": "1",
        "KUBECONFIG": str(shared / "no-cluster"),
        "AWS_EC2_METADATA_DISABLED": "true",
        "GLOO_SOCKET_IFNAME": "lo" if os.uname().sysname == "Linux" else "lo0",
    }
    # Or `auto` would depend on the processor. `KEIMA_PRECISION=bf16 make test` takes a GPU's path.
    os.environ.setdefault("KEIMA_PRECISION", "fp32")
    for name in (
        "MLFLOW_TRACKING_URI",
        "MLFLOW_EXPERIMENT_NAME",
        "KUBERNETES_SERVICE_HOST",
    ):
        os.environ.pop(name, None)


def _missing(reason):
    (pytest.fail if os.environ.get("KEIMA_TEST_NO_SKIPS") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def public_data():
    if "KEIMA_TEST_DATA" not in os.environ:
        _missing("KEIMA_TEST_DATA does not name the folder of public game records")
    return Path(os.environ["KEIMA_TEST_DATA"])


@pytest.fixture(scope="session")
def kgs_january(public_data):
    return public_data / "kgs" / "KGS-2019_01-19-2095-.tar.gz"


@pytest.fixture(scope="session")
def trainer_crds():
    if "KEIMA_TEST_CRDS" not in os.environ:
        _missing("KEIMA_TEST_CRDS does not name the folder of Kubeflow Trainer's CRDs")
    return sorted(Path(os.environ["KEIMA_TEST_CRDS"]).glob("*.yaml*"))


@pytest.fixture(scope="session")
def oldest_kfp():
    """A folder with the Python packages that hold the schemas of the oldest backend."""
    if not (folder := Path(sys.prefix, "oldest-kfp")).is_dir():
        _missing("`make test` has not installed the schemas of the oldest KFP")
    return folder


@pytest.fixture(scope="session")
def katrain():
    """A folder with KaTrain, and the packages that its engine class imports."""
    if not (folder := Path(sys.prefix, "katrain")).is_dir():
        _missing("`make test` has not installed KaTrain")
    return folder


@pytest.fixture(scope="session")
def program():
    return lambda name: shutil.which(name) or _missing(f"{name} is not installed")


@pytest.fixture(scope="session")
def smoke(shared):
    """A workspace that `keima run` has finished, not to be changed. Its output is in smoke.txt."""
    root = shared / "smoke"
    options = ("--recipe=smoke", "--set=resources.cores=1")
    return _build_once(root, lambda: run("keima", "run", root, *options).stdout)


@pytest.fixture(scope="session")
def zero_smoke(shared):
    """A finished `zero-smoke` workspace, not to be changed."""
    root = shared / "zero-smoke"
    return _build_once(root, lambda: _run_in_process(root))


@pytest.fixture(scope="session", params=["chess", pytest.param("shogi", marks=pytest.mark.slow)])
def piece_smoke(shared, request):
    """A finished workspace of chess or shogi, not to be changed."""
    root = shared / f"{request.param}-quick"
    return _build_once(root, lambda: _run_in_process(root, *PIECE_SMOKE))


def _build_once(root, build):
    """The first test process to ask calls `build`, and keeps its text beside the workspace."""
    with FileLock(root.with_suffix(".lock")):
        if not root.with_suffix(".txt").exists():
            root.with_suffix(".txt").write_text(build())
    return root


def _run_in_process(root, *overrides):
    """Run the recipe that `root` is named after. DVC would import torch again for each stage."""
    from keima.pipeline.workspace.runner import run_stage
    from keima.pipeline.workspace.scaffold import prepare
    from keima.stages.table import stage_table

    recipe = prepare(root, root.name, overrides=["resources.cores=1", *overrides])
    run("keima", "stage", "code", cwd=root)
    for stage in stage_table(recipe):
        run_stage(root, recipe, stage.name)
    return run("dvc", "commit", "--force", cwd=root).stdout


@pytest.fixture
def workspace(smoke, tmp_path):
    """A copy of it, with no unfinished or cached work."""
    return _copy_workspace(smoke, tmp_path / "workspace")


def _copy_workspace(source, target):
    skipped = shutil.ignore_patterns("work", "runs", "tmp")
    return shutil.copytree(source, target, symlinks=True, ignore=skipped)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Making MLflow's tables takes seconds."""
    from mlflow import MlflowClient

    file = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{file}").search_experiments()
    return file


@pytest.fixture
def own_store(smoke, empty_store, tmp_path, monkeypatch):
    """An empty MLflow store for this test alone."""
    (tmp_path / "home").mkdir()
    shutil.copy(empty_store, tmp_path / "home")
    monkeypatch.setenv("KEIMA_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def longer_match(smoke, shared):
    """The `smoke` workspace after one changed setting. `dvc exp run`'s output is in longer.txt."""
    root = shared / "longer"

    def build():
        _copy_workspace(smoke, root)
        run("git", "add", "dvc.lock", cwd=root)
        identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
        run("git", *identity, "commit", "--message", "Run", cwd=root)
        return run("dvc", "exp", "run", "-S", "tournament.openings=2", cwd=root).stdout

    return _build_once(root, build)
