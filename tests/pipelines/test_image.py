"""The CPU image, built on a base made from Debian's packages, since a registry may be far."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support.commands import run, stale_stages
from support.kfp_spec import CHECKOUT, Compiled

from keima.base.files import read_json
from keima.pipeline.workspace.code import Sources
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table

pytestmark = pytest.mark.slow

BASE_PACKAGES = "python3,python3-dev,python3-venv,ca-certificates"


@pytest.fixture
def buildah(program, tmp_path):
    if os.geteuid():
        pytest.skip("debootstrap needs root")
    store = tmp_path / "store"
    command = (
        program("buildah"),
        "--storage-driver=vfs",
        "--root",
        store,
        "--runroot",
        store / "run",
    )
    yield lambda *arguments: run(*command, *arguments, seconds=1800).stdout.strip()
    shutil.rmtree(store)


def pip_options():
    """Let the build find packages as this machine's pip does."""
    options = ["--build-arg=TORCH_INDEX="] if os.environ.get("PIP_FIND_LINKS") else []
    for name in ("PIP_CERT", "PIP_FIND_LINKS", "PIP_INDEX_URL"):
        if value := os.environ.get(name):
            options += [f"--build-arg={name}={value}"]
            options += [f"--volume={value}:{value}:ro"] if Path(value).exists() else []
    return options


def test_the_compiled_commands_run_smoke_in_the_image(buildah, program, own_store, tmp_path):
    base = tmp_path / "base"
    run(program("debootstrap"), "--variant=minbase", f"--include={BASE_PACKAGES}", "bookworm", base)
    draft = buildah("from", "scratch")
    buildah("add", draft, base, "/")
    buildah("commit", "--rm", draft, "base")
    shutil.rmtree(base)
    recipe = (
        "--file",
        CHECKOUT / "dockerfiles/Dockerfile",
        "--target=cpu",
        "--build-arg=BASE=base",
    )
    buildah(
        "build",
        "--pull-never",
        "--isolation=chroot",
        *pip_options(),
        *recipe,
        "--tag=cpu",
        CHECKOUT,
    )
    container = buildah("from", "--pull-never", "cpu")

    with tempfile.TemporaryDirectory() as name:
        # The volume has one path inside and out, so that its MLflow store reads from both.
        volume = Path(name)
        os.chown(volume, 1000, 1000)
        variables = [f"--env=KEIMA_VOLUME={volume}", f"--env=KEIMA_HOME={volume}/home"]
        variables.append("--env=KEIMA_RUN_ID=1")

        def inside(*command):
            mount = f"--volume={volume}:{volume}"
            return buildah(
                "run", "--isolation=chroot", mount, *variables, container, "--", *command
            )

        assert inside("id", "-u") == "1000"
        assert inside("sh", "-c", "command -v g++ || echo none") == "none"
        options = ("--recipe=smoke", "--tracking-uri=", f"--remote={volume}/remote")
        compiled = Compiled(tmp_path / "smoke.yaml", *options)
        compiled.execute(volume / "artifacts", lambda command: inside(*command))

        context = read_json(volume / "submissions/1/context.json")
        assert context["code"] == Sources().digest(stage_table(load_recipe("smoke")))
        root = volume / "runs" / context["run"]
        assert (root / "out/value/model.safetensors").stat().st_uid == 1000
        assert read_json(root / "out/report/metrics.json")["sl_top1"] > 0.15
        assert "<h2>Ratings</h2>" in (volume / "artifacts/report/output").read_text()

        # The image has a wheel, and the tests run from a checkout.
        home = {"KEIMA_HOME": str(volume / "home")}
        run("keima", "pull", context["name"], tmp_path / "pulled", env=home)
        assert stale_stages(tmp_path / "pulled") == set()
