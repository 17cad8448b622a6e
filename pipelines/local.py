"""The graph on this machine, each task a process."""

import os
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path

from kfp import local

from keima.base.errors import KeimaError
from keima.cluster.commands import check_data
from keima.config.recipe import Recipe, resolve_recipe
from keima.stages.table import stage_table
from pipelines.graph import Defaults, build


def run_locally(recipe: Recipe, data: str, remote: str, volume: Path) -> Path:
    """Return the run's output folder. Runs go to the MLflow store that `keima run` uses."""
    recipe = _on_this_machine(recipe)
    check_data(recipe, data, remote)
    if "python3" in f"{recipe.model_dump_json()} {data} {remote} {volume.absolute()}":
        raise KeimaError("KFP's local runner rewrites `python3` in paths and names. Use another.")
    pipeline = build(recipe, Defaults(data, remote, tracking_uri=""), parallelism=1)
    volume.mkdir(parents=True, exist_ok=True)
    os.environ["KEIMA_VOLUME"] = str(volume.absolute())
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(volume.absolute() / "kfp"))
    with redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="kfp")
        try:
            return Path(pipeline().output.metadata["folder"]).parent
        except RuntimeError:
            raise KeimaError("A task failed, and has said why above.") from None


def _on_this_machine(recipe: Recipe) -> Recipe:
    """Shards stay, but each stage gets the resources that DVC would give it."""
    changes = ["cluster.retries=0"]
    for stage in stage_table(recipe):
        pod = f"cluster.{stage.kind.replace('-', '_')}"
        changes += [f"{pod}.gpus=0", f"{pod}.cpus={recipe.resources.core_count()}"]
        changes += [f"{pod}.nodes=1"] if stage.network else []
    return resolve_recipe(recipe.model_dump(mode="json"), changes)
