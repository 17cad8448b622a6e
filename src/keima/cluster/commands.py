"""The command that a stage's pods run, and what can be refused before there is a pod."""

from keima.base.errors import KeimaError
from keima.base.settings import Resources
from keima.cluster.context import RunContext
from keima.config.cluster import LIGHT_POD, Pod
from keima.config.recipe import Recipe
from keima.data.starter import STARTER_SIZE
from keima.stages.table import Stage, reads_games, stage_table
from keima.workspace import dvc
from keima.workspace.games import check_no_games
from keima.workspace.torchrun import check_batch, ranks_per_pod


def pod_resources(recipe: Recipe, stage: Stage, pod: Pod) -> Resources:
    """A pod sees all its node's cores, so it is told how many are its own."""
    given = recipe.resources
    own: dict[str, object] = {"devices": ranks_per_pod(recipe, stage)}
    own["cores"] = pod.cpus if pod is LIGHT_POD else given.cores or pod.cpus
    if recipe.cluster.has_gpus():
        # `auto` would fall back to the CPU if the driver failed, and hold the GPUs for weeks.
        own["device"] = "cuda" if pod.gpus else "cpu"
    return given.model_copy(update=own)


def stage_arguments(context: RunContext, recipe: Recipe, stage: Stage, pod: Pod) -> list[str]:
    """Of `keima`, in this pod."""
    return [
        *("stage", stage.name, "--workspace", str(context.workspace), "--code", context.code),
        *("--digests", str(context.input_digests(stage.name))),
        *("--set", f"resources={pod_resources(recipe, stage, pod).model_dump_json()}"),
    ]


def check_batches(recipe: Recipe) -> None:
    for stage in stage_table(recipe):
        check_batch(recipe, stage, recipe.cluster.nodes(stage.kind) * ranks_per_pod(recipe, stage))


def check_data(recipe: Recipe, data: str, remote: str) -> None:
    if not reads_games(recipe):
        check_no_games(recipe, bool(data))
    elif not data and (size := recipe.ingest.size) not in (None, STARTER_SIZE):
        raise KeimaError(f"The recipe {recipe.name!r} needs {size}x{size} games. Give its data.")
    if dvc.is_pin(data) and not remote:
        raise KeimaError("The games are pinned by DVC, but no remote is named. Give the remote.")
