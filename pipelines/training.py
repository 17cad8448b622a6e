"""The KFP graph of a recipe. Like `dvc.yaml`, it is generated from the stage table."""

from typing import Any

from kfp import dsl

from keima.base.errors import KeimaError
from keima.kubeflow.components import tasks
from keima.kubeflow.pipelines.frame import Placer, constant_input, framed
from keima.pipeline.cluster.credentials import S3_SECRET
from keima.pipeline.cluster.kfp_api import Version
from keima.pipeline.cluster.plan import check_batches
from keima.pipeline.cluster.submission import Parameters
from keima.pipeline.cluster.tasks import task_inputs
from keima.stages.recipe import Recipe
from keima.stages.table import stage_table

MOST_WORKERS = 200
"""The most worker tasks in one run.

Each adds 3 kB to the run's workflow, which has about 250 kB without them and cannot exceed 1 MB.
"""


def training_pipeline(
    recipe: Recipe, defaults: Parameters, backend: Version | None, is_retraining: bool = False
) -> Any:
    """Return the KFP pipeline for a recipe, for the KFP version `backend` or for `kfp.local`.

    With `is_retraining`, each run adds the new games to those of the earlier runs, and starts from
    the champion.
    """
    check_graph_size(recipe)
    check_batches(recipe)
    # The recipe is passed as JSON, since KFP turns a dictionary's integers into floats.
    text = constant_input(recipe.model_dump_json(), "recipe")

    def add_tasks(placer: Placer) -> None:
        plan = tasks.plan(recipe=text, is_retraining=is_retraining, **vars(placer.parameters))
        placer.place(plan, "plan", secret=S3_SECRET)
        with dsl.If(plan.outputs["Output"] == "work", name="stages"):
            last = _add_stages(recipe, placer)
            placer.place(tasks.push().after(last), "push", secret=S3_SECRET)

    name = "keima-retraining" if is_retraining else f"keima-{recipe.graph}"
    return framed(name, add_tasks, recipe.cluster, defaults, backend)


def check_graph_size(recipe: Recipe) -> None:
    """Raise KeimaError if a run of the recipe could outgrow its workflow part-way through."""
    workers = {kind: recipe.cluster.workers(kind) for kind in task_inputs(recipe)}
    if (total := sum(workers.values())) > MOST_WORKERS:
        largest = tasks.identifier(max(workers, key=workers.__getitem__))
        raise KeimaError(
            f"The run has {total} workers, and Kubernetes can hold one with at most "
            f"{MOST_WORKERS}. Lower cluster.{largest}.shards, and give each shard more CPUs."
        )


def _add_stages(recipe: Recipe, placer: Placer) -> dsl.PipelineTask:
    """Add a task for each stage, and return the last."""
    stages = {stage.kind: stage for stage in stage_table(recipe)}
    added: dict[str, dsl.PipelineTask] = {}
    for kind, read in task_inputs(recipe).items():
        inputs = {tasks.identifier(each): added[each].outputs["output"] for each in read}
        workers = []
        if recipe.cluster.workers(kind):
            workers.append(_add_workers(kind, [added[each] for each in read], placer))
        task = tasks.stage_component(stages[kind], [stages[each] for each in read])(**inputs)
        added[kind] = placer.place(task.after(*workers), kind, recipe.cluster.task_pod(kind))
    return task


def _add_workers(kind: str, earlier: list[dsl.PipelineTask], placer: Placer) -> dsl.PipelineTask:
    """Add a task that lists a stage's workers and a loop over them, and return the worker task.

    The workers have no outputs, since old backends refuse a loop that has any.
    """
    prepare = placer.place(tasks.preparation(kind)().after(*earlier), kind)
    parallelism = None if placer.backend else 1
    with dsl.ParallelFor(prepare.output, f"{kind} workers", parallelism) as number:
        worker = placer.place(
            tasks.worker(number=number, stage=kind), kind, placer.cluster.pod(kind)
        )
    return worker.set_display_name(f"{kind} worker")
