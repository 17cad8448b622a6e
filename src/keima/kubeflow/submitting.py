"""Starting and cancelling a run, a sweep or a scheduled retraining in Kubeflow Pipelines."""

import re
import uuid
from contextlib import suppress
from typing import Any

from keima.base.errors import KeimaError
from keima.base.progress import warn
from keima.kubeflow.connection import Connection
from keima.kubeflow.pipelines.frame import compiled
from keima.kubeflow.pipelines.sweep import SweepPlan, sweep_pipeline
from keima.kubeflow.pipelines.training import training_pipeline
from keima.pipeline.cluster.kfp_api import OLDEST_BACKEND, Json, KfpRun, Version
from keima.pipeline.cluster.naming import submission_name
from keima.pipeline.cluster.retraining import check_retrainable
from keima.pipeline.cluster.run_log import RunLog
from keima.pipeline.cluster.stopping import delete_trainjobs, stop
from keima.pipeline.cluster.submission import TRACKING_URI, Parameters
from keima.pipeline.workspace import dvc
from keima.pipeline.workspace.models import names_an_alias
from keima.stages.recipe import Recipe


def build(recipe: Recipe, sweep: SweepPlan | None, defaults: Parameters, backend: Version) -> Any:
    """Return the KFP pipeline for a recipe, or for a sweep of it."""
    if sweep:
        return sweep_pipeline(recipe, sweep, defaults, backend)
    return training_pipeline(recipe, defaults, backend)


def submit(
    cluster: Connection,
    recipe: Recipe,
    sweep: SweepPlan | None,
    parameters: Parameters,
    experiment: str,
) -> tuple[KfpRun, str]:
    """Upload the pipeline and start a run of it. Return the run, and its address in MLflow."""
    api, games = cluster.kfp, parameters.data
    pipeline = build(recipe, sweep, parameters, api.version or OLDEST_BACKEND)
    if (games and not dvc.is_pin(games)) or names_an_alias(recipe):
        games = uuid.uuid4().hex  # a folder or an alias may have changed since the last run
    if sweep:
        # A sweep keeps its name when it is given more values or seeds.
        first, inputs = sweep.runs(recipe)[0].recipe, " ".join([games, *sweep.grid])
        name = f"sweep-{submission_name(first, parameters, inputs, recipe)}"
    else:
        name = submission_name(recipe, parameters, games)
    if going := [run for run in api.runs(name) if not run.has_ended]:
        raise KeimaError(
            f"{name} is already running. Follow it with `keima cluster status {going[0].name} "
            "--wait`, or cancel it first."
        )
    page = mlflow_page(cluster, parameters, name)
    version = api.upload(pipeline.name, recipe.name, compiled(pipeline))
    given = {"reuse": parameters.reuse, "tracking_uri": parameters.tracking_uri}
    run = api.start(name, api.experiment(experiment), version, given, f"In MLflow: {page}")
    cluster.remember()
    return run, page


def mlflow_page(cluster: Connection, parameters: Parameters, name: str) -> str:
    """Return the address of a run in MLflow, or that of the server if it cannot be asked."""
    with suppress(KeimaError), cluster.using_mlflow(parameters.tracking_uri):
        from keima.pipeline.tracking.kfp_runs import search_page  # MLflow is slow to import

        return search_page(parameters.mlflow_address, name)
    return parameters.mlflow_address


def cancel(cluster: Connection, run: KfpRun) -> None:
    """Stop a run or a sweep, free its GPUs, and mark its runs in MLflow as killed."""
    from keima.pipeline.tracking.kfp_runs import close_run  # MLflow is slow to import

    stopped, kube = stop(cluster.kfp, run), cluster.optional_kube
    try:
        if kube:
            delete_trainjobs(kube, [each for one in stopped for each in one.tries])
        with cluster.using_mlflow(run.parameters.get("tracking_uri", TRACKING_URI)):
            for each in stopped:
                line, log = (
                    f"{each.name} was cancelled.",
                    RunLog(kube, each.id).text() if kube else "",
                )
                close_run(each.tries, "KILLED", line, f"{log}{line}\n", [])
    except KeimaError as error:
        warn(f"{error} The next run to end will close this one in MLflow.")


def check_schedule(recipe: Recipe, data: str, cron: str) -> None:
    """Raise KeimaError if a retraining cannot be scheduled with these options."""
    check_retrainable(recipe)
    if not data or dvc.is_pin(data):
        raise KeimaError("Give --data the folder on the volume into which new games are uploaded.")
    if not re.fullmatch(r"[\w*/,-]+( +[\w*/,-]+){4}", cron.strip()):
        raise KeimaError(f"Cannot read {cron!r}. Write the five fields of cron, as in '0 3 1 * *'.")


def schedule(
    cluster: Connection, recipe: Recipe, parameters: Parameters, cron: str, experiment: str
) -> str:
    """Create the recurring run that retrains a model, in place of any other. Return its name."""
    api, name = cluster.kfp, f"retrain-{recipe.promote.model}"
    backend = api.version or OLDEST_BACKEND
    pipeline = training_pipeline(recipe, parameters, backend, is_retraining=True)
    version = api.upload(pipeline.name, recipe.name, compiled(pipeline))
    earlier, given = active_schedules(cluster, name), {"tracking_uri": parameters.tracking_uri}
    api.schedule(name, api.experiment(experiment), version, given, f"0 {cron.strip()}")
    for each in earlier:
        api.unschedule(each)
    cluster.remember()
    return name


def active_schedules(cluster: Connection, name: str | None = None) -> list[Json]:
    return [each for each in cluster.kfp.schedules(name) if each.get("status") == "ENABLED"]
