"""The first task of a Kubeflow run, which checks the settings and creates the run's folder.

That folder, the workspace, is on a Kubernetes volume that all the run's tasks share.
"""

import json
import re
import shlex
import shutil
import uuid
from pathlib import Path

from filelock import FileLock

from keima.base.errors import KeimaError
from keima.base.files import atomic_write, digest, path_digest, remove
from keima.base.progress import note
from keima.base.urls import refuse_login
from keima.data.starter import STARTER_SIZE, starter_archive
from keima.pipeline.cluster import trainjob
from keima.pipeline.cluster.context import RunContext, volume
from keima.pipeline.cluster.credentials import s3_credentials, use_tracking_server
from keima.pipeline.tracking.runs import PipelineRun
from keima.pipeline.workspace import dvc, scaffold
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.games import check_no_games
from keima.pipeline.workspace.models import (
    add_models,
    check_promotion,
    fetched_models,
    locate,
    outside_models,
    with_models_of_runs,
    with_versions,
)
from keima.pipeline.workspace.recovery import claim
from keima.pipeline.workspace.torchrun import check_batch, ranks_per_pod
from keima.stages.recipe import Recipe, resolve_recipe
from keima.stages.table import DATA, FETCHED, PACKAGE, WORK, reads_games, stage_table


def plan(
    recipe_json: str,
    overrides: str,
    data: str,
    remote: str,
    tracking_uri: str,
    image: str,
    gpu_image: str,
) -> RunContext:
    """Check a Kubeflow run's settings, fetch its games, and create its folder on the shared volume.

    The arguments are the parameters of the Kubeflow pipeline. The result has the settings that
    every later task needs.
    """
    from keima.models.registry.connection import open_experiment  # MLflow is slow to import
    from keima.pipeline.tracking.client import deliver

    recipe, root = _resolve(recipe_json, overrides), volume()
    check_batches(recipe)
    check_promotion(recipe)
    check_data(recipe, data, remote)
    use_tracking_server(refuse_login(tracking_uri))
    open_experiment()
    recipe = with_versions(with_models_of_runs(root, recipe), {})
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

    games = _fetch_games(root, data, remote) if reads_games(recipe) else None
    models = sorted(set(outside_models(recipe).values()))
    others = [_folder_digest(each) for each in models if not each.startswith(f"{FETCHED}/")]
    context = context.model_copy(update={"data": path_digest(games) if games else ""})
    key = digest([recipe.results(), context.data, context.code])
    name = "-".join([re.sub(r"[^A-Za-z0-9_-]", "_", recipe.name)[:40], key, *others])
    workspace_id = _create_workspace(root / "runs" / name, recipe, games)
    context = context.model_copy(update={"run": name, "workspace_id": workspace_id})
    if remote:
        dvc.set_remote(context.workspace, remote)
        with claim(context.workspace), s3_credentials():
            _try_remote(context.workspace)
    parent = PipelineRun(recipe, context.workspace, context.data, context.code, recipe.name)
    parent.open()
    parent.record_inputs(keep_copies=False)
    parent.flush(deliver)
    note(f"The workspace is {context.workspace}, and the MLflow run is {parent.name}.")
    return context


def check_batches(recipe: Recipe) -> None:
    """Raise KeimaError if a stage's batch size does not divide among its training processes."""
    for stage in stage_table(recipe):
        check_batch(recipe, stage, recipe.cluster.nodes(stage.kind) * ranks_per_pod(recipe, stage))


def check_data(recipe: Recipe, data: str, remote: str) -> None:
    """Raise KeimaError if the games that a Kubeflow run is given do not suit its recipe.

    `data` names the games, as a folder on the shared volume or as a DVC hash, and is empty for the
    starter games that come with Keima. A DVC hash also needs `remote`, the URL to fetch it from.
    """
    if not reads_games(recipe):
        check_no_games(recipe, bool(data))
    elif not data and (size := recipe.ingest.size) not in (None, STARTER_SIZE):
        raise KeimaError(f"The recipe {recipe.name!r} needs {size}x{size} games. Give its data.")
    if dvc.is_pin(data) and not remote:
        raise KeimaError("The games are pinned by DVC, but no remote is named. Give the remote.")


def _resolve(recipe_json: str, overrides: str) -> Recipe:
    try:
        content, changes = json.loads(recipe_json), shlex.split(overrides)
    except ValueError as error:
        raise KeimaError(f"Cannot read the overrides ({error}). Write A=1 'B=[2, 3]'.") from None
    recipe, compiled = resolve_recipe(content, changes), resolve_recipe(content)
    if recipe.cluster != compiled.cluster:
        raise KeimaError("The `cluster` settings shape the graph. Compile it again with --set.")
    if [s.name for s in stage_table(recipe)] != [s.name for s in stage_table(compiled)]:
        raise KeimaError("These overrides change the stages. Compile the graph again with --set.")
    return recipe


def _try_remote(root: Path) -> None:
    """Test the run's DVC remote by pushing something to it.

    The games are pushed, or if the run has none, the small files with the hashes of its code. A
    wrong remote then fails the run's first task rather than its last.
    """
    if (root / DATA).exists():
        dvc.push(root, DATA)
    else:
        scaffold.list_code(root)
        dvc.commit(root, dvc.CODE_STAGE)
        dvc.push(root, dvc.CODE_STAGE)


def _folder_digest(folder: str) -> str:
    if folder.startswith(f"{PACKAGE}/"):
        return path_digest(locate(Path(), folder))
    if not (Path(folder).is_absolute() and Path(folder).is_dir()):
        raise KeimaError(f"{folder} is not a folder. Give an absolute path on the volume.")
    return path_digest(Path(folder))


def _fetch_games(root: Path, data: str, remote: str) -> Path:
    """Return the folder on the shared volume `root` that has the run's game archives.

    `data` is a folder on the volume, a DVC hash to fetch from `remote`, or empty for the starter
    games that come with Keima. Each set of games is fetched only once, and later runs reuse it.
    """
    if data and not dvc.is_pin(data):
        if not (root / data).is_dir():
            raise KeimaError(f"{root / data} is not a folder. Check the data parameter.")
        return root / data
    folder = root / "games" / (data or f"starter-{path_digest(starter_archive())}")
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with atomic_write(folder) as draft, s3_credentials():
                if data:
                    dvc.fetch_folder(data, remote, draft)
                else:
                    draft.mkdir()
                    shutil.copy(starter_archive(), draft)
    return folder


def _create_workspace(root: Path, recipe: Recipe, games: Path | None) -> str:
    """Create the run's workspace in `root` unless it exists, and return the workspace's random id.

    The file with the id is written last, so a workspace without it is incomplete and is made again.
    """
    id_file = root / ".made"
    with FileLock(f"{root}.lock"):
        if not id_file.exists():
            remove(root)
        with fetched_models(root, recipe) as fetched:
            scaffold.write_scaffold(root, recipe)
            add_models(root, fetched)
        if not id_file.exists():
            if games:
                shutil.copytree(games, root / DATA)
                dvc.add(root, DATA)
            scaffold.commit_once(root)
            # All workspaces share one work folder, so that a run can resume another's training.
            (work := volume() / WORK).mkdir(exist_ok=True)
            (root / WORK).symlink_to(work)
            id_file.write_text(uuid.uuid4().hex, encoding="utf-8")
        return id_file.read_text(encoding="utf-8")
