"""A run's first task: check all that can be checked, then make its workspace on the volume."""

import json
import re
import shlex
import shutil
import uuid
from pathlib import Path

from filelock import FileLock

from keima.base.errors import KeimaError
from keima.base.files import atomic_write, path_digest, remove
from keima.base.progress import note
from keima.base.urls import refuse_login
from keima.cluster import trainjob
from keima.cluster.commands import check_batches, check_data
from keima.cluster.context import RunContext
from keima.cluster.credentials import s3_credentials, use_tracking_server
from keima.cluster.volume import Volume
from keima.config.recipe import Recipe, resolve_recipe
from keima.data.starter import starter_archive
from keima.stages.table import DATA, WORK, reads_games, stage_table
from keima.tracking import client as tracking
from keima.tracking.runs import PipelineRun, run_key
from keima.workspace import dvc, scaffold
from keima.workspace.code import Sources
from keima.workspace.recovery import claim

_STAMP = ".made"


def plan(
    recipe_json: str,
    overrides: str,
    data: str,
    remote: str,
    tracking_uri: str,
    image: str,
    gpu_image: str,
) -> RunContext:
    """The arguments are the pipeline's parameters."""
    recipe, volume = _resolve(recipe_json, overrides), Volume.mounted()
    check_batches(recipe)
    check_data(recipe, data, remote)
    use_tracking_server(refuse_login(tracking_uri))
    tracking.open_experiment()
    stages = stage_table(recipe)
    context = RunContext(
        code=Sources().digest(stages),
        remote=refuse_login(remote),
        tracking_uri=tracking_uri,
        image=image,
        gpu_image=gpu_image,
        resources=recipe.resources,
        cluster=recipe.cluster,
    )
    for stage in {stage.kind: stage for stage in stages}.values():
        if recipe.cluster.nodes(stage.kind) > 1:
            trainjob.dry_run(trainjob.describe(context, recipe, stage))

    games = _fetch_games(volume, data, remote) if reads_games(recipe) else None
    others = [_other_input(recipe.rl_policy.baseline)] if recipe.rl_policy.baseline else []
    context = context.model_copy(update={"data": path_digest(games) if games else ""})
    key = run_key(recipe, context.data, context.code)
    name = "-".join([re.sub(r"[^A-Za-z0-9_-]", "_", recipe.name)[:40], key, *others])
    context = context.model_copy(update={"run": name, "made": _make(volume, name, recipe, games)})
    if remote:
        dvc.set_remote(context.workspace, remote)
        with claim(context.workspace), s3_credentials():
            _try_remote(context.workspace)
    parent = PipelineRun(recipe, context.workspace, context.data, context.code)
    parent.open()
    parent.flush(tracking.deliver)
    note(f"The workspace is {context.workspace}, and the MLflow run is {parent.name}.")
    return context


def _resolve(recipe_json: str, overrides: str) -> Recipe:
    try:
        content, changes = json.loads(recipe_json), shlex.split(overrides)
    except ValueError as error:
        raise KeimaError(f"Cannot read the overrides ({error}). Write A=1 'B=[2, 3]'.") from None
    recipe = resolve_recipe(content, changes)
    if recipe.cluster != resolve_recipe(content).cluster:
        raise KeimaError("The `cluster` settings shape the graph. Compile it again with --set.")
    if _names(recipe) != _names(resolve_recipe(content)):
        raise KeimaError("These overrides change the stages. Compile the graph again with --set.")
    return recipe


def _names(recipe: Recipe) -> list[str]:
    return [stage.name for stage in stage_table(recipe)]


def _try_remote(root: Path) -> None:
    """A remote that refuses should not wait for the last task."""
    if (root / DATA).exists():
        dvc.push(root, DATA)
    else:
        scaffold.list_code(root)
        dvc.commit(root, dvc.CODE_STAGE)
        dvc.push(root, dvc.CODE_STAGE)


def _other_input(folder: str) -> str:
    if not (Path(folder).is_absolute() and Path(folder).is_dir()):
        raise KeimaError(f"{folder} is no folder. Name one on the volume, by its whole path.")
    return path_digest(Path(folder))


def _fetch_games(volume: Volume, data: str, remote: str) -> Path:
    if data and not dvc.is_pin(data):
        if not (volume.root / data).is_dir():
            raise KeimaError(f"{volume.root / data} is no folder. Check the data parameter.")
        return volume.root / data
    folder = volume.games / (data or f"starter-{path_digest(starter_archive())}")
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with atomic_write(folder) as draft, s3_credentials():
                if data:
                    dvc.fetch_folder(data, remote, draft)
                else:
                    draft.mkdir()
                    shutil.copy(starter_archive(), draft)
    return folder


def _make(volume: Volume, name: str, recipe: Recipe, games: Path | None) -> str:
    """Return the workspace's stamp, which is new whenever the workspace is."""
    root = volume.runs / name
    with FileLock(f"{root}.lock"):
        if not (root / _STAMP).exists():
            remove(root)
        scaffold.write_scaffold(root, recipe)
        if not (root / _STAMP).exists():
            if games:
                shutil.copytree(games, root / DATA)
                dvc.add_data(root)
            scaffold.commit_once(root)
            volume.work.mkdir(exist_ok=True)
            (root / WORK).symlink_to(volume.work)
            (root / _STAMP).write_text(uuid.uuid4().hex)
        return (root / _STAMP).read_text()
