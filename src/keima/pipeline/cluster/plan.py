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
from keima.base.files import atomic_write, digest, path_digest, remove, write_text
from keima.base.progress import note
from keima.base.urls import refuse_login
from keima.data.starter import STARTER_SIZE, starter_archive
from keima.pipeline.cluster import trainjob
from keima.pipeline.cluster.context import RunContext, volume, volume_root
from keima.pipeline.cluster.credentials import s3_credentials, use_tracking_server
from keima.pipeline.cluster.naming import KfpIdentity, running_name
from keima.pipeline.cluster.results import conclude, stored_marker
from keima.pipeline.cluster.retraining import next_round
from keima.pipeline.cluster.retries import patiently
from keima.pipeline.cluster.submission import Parameters, Submission
from keima.pipeline.cluster.tasks import task_inputs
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


def plan_task(recipe_json: str, parameters: Parameters, is_retraining: bool, link: Path) -> bool:
    """Plan the Kubeflow run that this task is part of, and return whether it has work to do.

    With `is_retraining`, the games are added to those of earlier retrainings, and the run starts
    from the champion. A Markdown link to the run in MLflow is written to the file `link`.
    """
    from keima.pipeline.tracking.kfp_runs import find_run, run_page  # MLflow is slow to import

    submission = Submission.current()
    if not (context := _resumed_context(parameters.earlier_tries.split())):
        recipe = with_overrides(resolve_recipe(json.loads(recipe_json)), parameters.overrides)
        games = _check_and_fetch_games(recipe, parameters)
        if is_retraining and games:
            if not (latest := next_round(recipe, games)):
                submission.succeed(f"found no new games for {recipe.promote.model}.")
                write_text(link, "There were no new games, so there is no run in MLflow.")
                return False
            recipe, games = latest
        context = _plan(recipe, parameters, games)
    _take_workspace(context, submission, parameters.earlier_tries.split())
    name = _open_in_mlflow(context, KfpIdentity.of_this_task(parameters.kfp_address))
    own = {
        "name": name,
        "is_retraining": is_retraining,
        "outputs_at_start": context.count_outputs(),
    }
    submission.save_context(context := context.model_copy(update=own))
    if not (run := find_run(submission.id)):
        raise KeimaError("MLflow did not create the run. Check the server's log.")
    write_text(link, f"[This run in MLflow]({run_page(parameters.mlflow_address, run)})")
    note(f"  The workspace is {context.workspace}, and the MLflow run is {context.name}.")
    if parameters.reuse and run.info.status == "FINISHED" and stored_marker(context).exists():
        note("  An earlier run has done all the work.")
        conclude(submission, context)
        return False
    return True


def _resumed_context(earlier_tries: list[str]) -> RunContext | None:
    """Return the settings of the run that this one resumes, if it got as far as having any.

    Planning again could give another run, since games may have been uploaded or an alias moved.
    """
    from keima.models.registry.connection import open_experiment

    for earlier in map(Submission, reversed(earlier_tries)):
        if earlier.has_context() and (context := earlier.context()).workspace.is_dir():
            patiently(open_experiment, KeimaError)
            return context
    return None


def _take_workspace(context: RunContext, submission: Submission, earlier_tries: list[str]) -> None:
    """Raise KeimaError if another KFP run is doing the same work, in the same MLflow run."""
    file = context.workspace / ".kfp-run"
    with FileLock(f"{context.workspace}.lock"):
        holder = file.read_text(encoding="utf-8") if file.exists() else submission.id
        if holder not in (submission.id, *earlier_tries) and (name := running_name(holder)):
            raise KeimaError(f"{name} is already doing this work. Follow that run, or cancel it.")
        write_text(file, submission.id)


def _check_and_fetch_games(recipe: Recipe, parameters: Parameters) -> Path | None:
    """Check a run's settings and servers, and return the folder of its games if it reads any."""
    from keima.models.registry.connection import open_experiment

    check_batches(recipe)
    check_promotion(recipe)
    check_data(recipe, parameters.data, refuse_login(parameters.remote))
    use_tracking_server(refuse_login(parameters.tracking_uri))
    open_experiment()
    return fetch_games(parameters.data, parameters.remote) if reads_games(recipe) else None


def _plan(recipe: Recipe, parameters: Parameters, games: Path | None) -> RunContext:
    """Create the run's workspace, and return what every later task needs."""
    recipe = with_versions(with_models_of_runs(volume_root(), recipe), {})
    stages = stage_table(recipe)
    context = RunContext(
        data=path_digest(games) if games else "",
        code=Sources().digest(stages),
        remote=parameters.remote,
        tracking_uri=parameters.tracking_uri,
        image=parameters.image,
        gpu_image=parameters.gpu_image,
        resources=recipe.resources,
        cluster=recipe.cluster,
    )
    for stage in {stage.kind: stage for stage in stages}.values():
        if recipe.cluster.nodes(stage.kind) > 1:
            trainjob.dry_run(trainjob.describe(context, recipe, stage))

    key = digest([recipe.results(), context.data, context.code])
    folder = "-".join(
        [re.sub(r"[^A-Za-z0-9_-]", "_", recipe.name)[:40], key, *model_digests(recipe)]
    )
    workspace_id = _create_workspace(volume() / "runs" / folder, recipe, games)
    context = context.model_copy(update={"run": folder, "workspace_id": workspace_id})
    if context.remote:
        dvc.set_remote(context.workspace, context.remote)
        with claim(context.workspace), s3_credentials():
            _try_remote(context.workspace)
    return context


def _open_in_mlflow(context: RunContext, identity: KfpIdentity) -> str:
    """Start the run in MLflow, or take over that of an earlier try, and return its name."""
    from keima.pipeline.tracking.client import deliver

    recipe = context.recipe()
    parent = PipelineRun(recipe, context.workspace, context.data, context.code, recipe.name)
    parent.open("RUNNING")
    parent.tag(identity.tags())
    parent.record_inputs(keep_copies=False)
    parent.flush(deliver)
    return identity.name or parent.name


def model_digests(recipe: Recipe) -> list[str]:
    """Return a digest of each folder of a model that the recipe reads from outside the run."""
    models = sorted(set(outside_models(recipe).values()))
    return [_folder_digest(each) for each in models if not each.startswith(f"{FETCHED}/")]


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


def with_overrides(compiled: Recipe, overrides: str) -> Recipe:
    """Return the recipe of a compiled graph, with the changes in its `overrides` parameter.

    KeimaError is raised if the changed recipe would need another graph.
    """
    try:
        changes = shlex.split(overrides)
    except ValueError as error:
        raise KeimaError(f"Cannot read the overrides ({error}). Write A=1 'B=[2, 3]'.") from None
    recipe = resolve_recipe(compiled.model_dump(mode="json"), changes)
    if recipe.cluster != compiled.cluster:
        raise KeimaError("The `cluster` settings shape the graph. Compile it again with --set.")
    if task_inputs(recipe) != task_inputs(compiled):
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


def fetch_games(data: str, remote: str) -> Path:
    """Return the folder on the shared volume that has the run's game archives.

    `data` is a folder on the volume, a DVC hash to fetch from `remote`, or empty for the starter
    games that come with Keima. Each set of games is fetched only once, and later runs reuse it.
    """
    root = volume_root()
    if data and not dvc.is_pin(data):
        if not (root / data).is_dir():
            raise KeimaError(f"{root / data} is not a folder. `keima cluster upload` makes one.")
        return root / data
    folder = volume() / "games" / (data or f"starter-{path_digest(starter_archive())}")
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
