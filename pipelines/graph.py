"""The KFP graph of a recipe, made from the stage table as `dvc.yaml` is."""

import math
from dataclasses import dataclass
from typing import Any

from kfp import dsl, kubernetes

from components import GPU_IMAGE, IMAGE, run, stages, zero
from keima.base.errors import KeimaError
from keima.base.urls import refuse_login
from keima.cluster.commands import check_batches
from keima.cluster.credentials import MLFLOW_SECRET, S3_SECRET, SECRETS_MOUNT
from keima.cluster.volume import MOUNT
from keima.config.cluster import GPU, LIGHT_POD, Cluster, Pod
from keima.config.recipe import Recipe
from keima.stages.table import Stage, stage_table
from pipelines.backend import OLDEST_BACKEND, RETRIES_LOST_PODS, Version

TRACKING_URI = "http://keima-mlflow:5000"
SERVICE_ACCOUNT = CLAIM = "keima"

MOST_BLOCKS = 100
"""Of generations. A workflow is one Kubernetes object, which may have about 1.5 MB."""


@dataclass(frozen=True)
class Defaults:
    """Of the run's parameters."""

    data: str = ""
    remote: str = ""
    tracking_uri: str = TRACKING_URI
    image: str = IMAGE
    gpu_image: str = GPU_IMAGE


def build(
    recipe: Recipe,
    defaults: Defaults,
    backend: Version = OLDEST_BACKEND,
    parallelism: int | None = None,
) -> Any:
    """A backend refuses any field of a later version. `parallelism` limits a stage's shards."""
    check_batches(recipe)
    if recipe.generations > MOST_BLOCKS * recipe.generations_per_stage:
        raise KeimaError(
            f"More than {MOST_BLOCKS} stages of generations would be too large for Kubernetes. "
            f"Set generations_per_stage to {math.ceil(recipe.generations / MOST_BLOCKS)} or more."
        )
    for url in (defaults.remote, defaults.tracking_uri):
        refuse_login(url)

    def keima(
        overrides: str = "",
        data: str = defaults.data,
        remote: str = defaults.remote,
        tracking_uri: str = defaults.tracking_uri,
        image: str = defaults.image,
        gpu_image: str = defaults.gpu_image,
    ) -> dsl.HTML:
        """A recipe goes in, and a rated Go program comes out.

        Args:
            overrides: Changes to the recipe, such as `seed=1 search.mixing=0.25`. The `cluster`
                settings shape the graph, and cannot change here.
            data: The md5 in a data.dvc, or a folder on the volume. Empty means the starter games.
            remote: The DVC remote that has the games and gets the outputs.
            tracking_uri: The MLflow server.
            image: For pods without a GPU.
            gpu_image: For pods with one.
        """
        placer = _Placer(image, gpu_image, recipe.cluster, backend, parallelism)
        # As text, since KFP turns the integers in a dictionary into floats.
        plan = run.plan(
            recipe=recipe.model_dump_json(),
            overrides=overrides,
            data=data,
            remote=remote,
            tracking_uri=tracking_uri,
            image=image,
            gpu_image=gpu_image,
        )
        last = _add_stages(recipe, plan.output, placer)
        push = run.push(context=plan.output).after(last)
        # What `plan` finds is a mistake, which no retry would mend.
        for task in (placer.place(plan, LIGHT_POD, retry=False), placer.place(push, LIGHT_POD)):
            task.set_caching_options(False)
            _mount_secret(task, S3_SECRET)
        return last.outputs["output"]

    return dsl.pipeline(keima, name="keima", display_name=f"Keima: {recipe.name}")


def _add_stages(recipe: Recipe, context: Any, placer: "_Placer") -> dsl.PipelineTask:
    """Return the last task."""
    tasks: dict[str, dsl.PipelineTask] = {}
    # Workers always run if their work is gone, and KFP would then skip the tasks that use it.
    may_cache = not any(recipe.cluster.workers(stage.kind) for stage in stage_table(recipe))
    for stage in stage_table(recipe):
        # The Zero graph is a chain, so a task that follows one stage follows all before it.
        before = [tasks[name] for name in stage.after[-1 if recipe.graph == "zero" else 0 :]]
        if recipe.cluster.workers(stage.kind):
            before.append(_add_workers(stage, context, before, placer))
        task = _task(recipe, stage, context, tasks).after(*before).set_caching_options(may_cache)
        tasks[stage.name] = placer.place(task, recipe.cluster.task_pod(stage.kind))
    return task


def _add_workers(
    stage: Stage, context: Any, before: list[dsl.PipelineTask], placer: "_Placer"
) -> dsl.PipelineTask:
    """A loop over the workers that have work left. It has no output, which old backends refuse."""
    prepare = run.prepare(context=context, stage=stage.name).after(*before)
    # It gets no display name, since KFP 2.5 would then not find its output.
    placer.place(prepare, LIGHT_POD).set_caching_options(False)
    with dsl.ParallelFor(prepare.output, parallelism=placer.parallelism) as item:
        worker = run.worker(item=item, stage=stage.name)
        placer.place(worker, placer.cluster.pod(stage.kind))
    return worker.set_caching_options(False).set_display_name(f"{stage.name} worker")


def _task(recipe: Recipe, stage: Stage, context: Any, tasks: dict[str, dsl.PipelineTask]) -> Any:
    if recipe.graph == "alphago" or stage.name == "ingest":
        inputs = {name.replace("-", "_"): tasks[name].outputs["output"] for name in stage.after}
        return getattr(stages, stage.name.replace("-", "_"))(context=context, **inputs)
    if stage.training:
        return zero.zero(context=context, stage=stage.name).set_display_name(stage.name)
    return getattr(zero, stage.name)(context=context)


@dataclass(frozen=True)
class _Placer:
    image: str
    gpu_image: str
    cluster: Cluster
    backend: Version
    parallelism: int | None

    def place(self, task: dsl.PipelineTask, pod: Pod, retry: bool = True) -> dsl.PipelineTask:
        task.set_container_image(self.gpu_image if pod.gpus else self.image)
        task.set_cpu_request(str(pod.cpus))
        task.set_memory_request(f"{pod.memory_gb}Gi").set_memory_limit(f"{pod.memory_gb}Gi")
        if pod.gpus:
            task.set_accelerator_type(GPU).set_accelerator_limit(pod.gpus)
        nodes = self.cluster.placement(pod)
        for key, value in nodes.labels().items():
            kubernetes.add_node_selector(task, key, value)
        for toleration in nodes.toleration_specs():
            kubernetes.add_toleration(task, **toleration)
        if self.cluster.image_pull_secrets:
            kubernetes.set_image_pull_secrets(task, list(self.cluster.image_pull_secrets))
        if retry and self.cluster.retries:
            # By default, KFP retries neither a task whose pod is lost nor any after the first hour.
            policy = "Always" if self.backend >= RETRIES_LOST_PODS else None
            task.set_retry(self.cluster.retries, "30s", backoff_max_duration="2160h", policy=policy)
        kubernetes.mount_pvc(task, CLAIM, MOUNT)
        # Loader workers and NCCL pass data through /dev/shm, which is 64 MB by default.
        kubernetes.empty_dir_mount(task, "shm", "/dev/shm", medium="Memory")
        kubernetes.use_field_path_as_env(task, "KEIMA_NAMESPACE", "metadata.namespace")
        kubernetes.use_field_path_as_env(task, "KEIMA_POD", "metadata.name")
        _mount_secret(task, MLFLOW_SECRET)
        return task


def _mount_secret(task: dsl.PipelineTask, name: str) -> None:
    kubernetes.use_secret_as_volume(task, name, f"{SECRETS_MOUNT}/{name}", optional=True)
