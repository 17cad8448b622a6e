"""The KFP graph of a recipe. Like `dvc.yaml`, it is generated from the stage table."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from kfp import dsl, kubernetes

from components import tasks
from keima.base.errors import KeimaError
from keima.base.files import digest
from keima.base.urls import refuse_login
from keima.pipeline.cluster.context import MOUNT
from keima.pipeline.cluster.credentials import MLFLOW_SECRET, S3_SECRET, SECRETS_MOUNT
from keima.pipeline.cluster.plan import check_batches
from keima.pipeline.experiments.grid import PlannedRun
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.runner import method_of
from keima.stages.config.cluster import GPU, LIGHT_POD, Cluster, Pod
from keima.stages.recipe import Recipe
from keima.stages.table import stage_table

TRACKING_URI = "http://keima-mlflow:5000"
SERVICE_ACCOUNT = CLAIM = "keima"

MAX_BLOCKS = 100
"""The maximum number of blocks of generations in a pipeline.

A workflow is one Kubernetes object, which is limited to about 1.5 MB.
"""
MAX_SWEEP_TASKS = 200


class Version(NamedTuple):
    """The version of a KFP backend."""

    major: int
    minor: int

    @classmethod
    def parse(cls, tag: str) -> Self | None:
        found = re.match(r"v?(\d{1,4})\.(\d{1,4})", tag)
        return cls(int(found[1]), int(found[2])) if found else None

    def check_supported(self) -> None:
        if self < OLDEST_BACKEND:
            raise KeimaError(
                f"Kubeflow Pipelines {self} is too old. Upgrade it to {OLDEST_BACKEND} or later."
            )

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


OLDEST_BACKEND = Version(2, 5)
"""The oldest supported version of KFP.

Earlier backends cannot read the SDK's references to secrets and volumes.
"""
RETRIES_LOST_PODS = Version(2, 18)
"""The first version of KFP that has retry policies, and so can retry a task whose pod is lost.

Earlier versions retry only a task that exits.
"""


@dataclass(frozen=True)
class Defaults:
    """The default values of the pipeline's parameters."""

    data: str = ""
    remote: str = ""
    tracking_uri: str = TRACKING_URI
    image: str = tasks.IMAGE
    gpu_image: str = tasks.GPU_IMAGE


@dataclass(frozen=True)
class SweepPlan:
    runs: Sequence[PlannedRun]
    pairing_games: int


def build(
    recipe: Recipe,
    defaults: Defaults,
    backend: Version = OLDEST_BACKEND,
    parallelism: int | None = None,
    sweep: SweepPlan | None = None,
) -> Any:
    """Return the KFP pipeline for a recipe, or for a sweep of it.

    The pipeline uses only the fields that the KFP version `backend` supports. `parallelism` limits
    how many of a stage's workers run at once.
    """
    backend.check_supported()
    recipes = [run.recipe for run in sweep.runs] if sweep else [recipe]
    for each in recipes:
        check_batches(each)
    if sweep and (count := sum(map(_count_tasks, recipes))) > MAX_SWEEP_TASKS:
        raise KeimaError(
            f"This sweep has {count} tasks, and more than {MAX_SWEEP_TASKS} would be too large for "
            "Kubernetes. Submit it in parts, and join their runs with `keima compare`."
        )
    if recipe.generations > MAX_BLOCKS * recipe.generations_per_stage:
        raise KeimaError(
            f"More than {MAX_BLOCKS} stages of generations would be too large for Kubernetes. "
            f"Set generations_per_stage to {math.ceil(recipe.generations / MAX_BLOCKS)} or more."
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
        """Train and rate a Go program from a recipe.

        Args:
            overrides: Changes to the recipe, such as `seed=1 search.mixing=0.25`. The `cluster`
                settings shape the graph, and cannot change here.
            data: The md5 in a data.dvc, or a folder on the volume. Empty means the starter games.
            remote: The DVC remote that has the games and gets the outputs.
            tracking_uri: The MLflow server.
            image: The image for pods without a GPU.
            gpu_image: The image for pods with a GPU.
        """
        parameters = {"overrides": overrides, "data": data, "remote": remote}
        parameters |= {"tracking_uri": tracking_uri, "image": image, "gpu_image": gpu_image}
        earlier: dict[str, dsl.PipelineTask] = {}
        contexts, pushes = {}, []
        for number, each in enumerate(recipes):
            placer = _Placer(image, gpu_image, each.cluster, backend, parallelism)
            # The recipe is passed as JSON, since KFP turns a dictionary's integers into floats.
            plan = tasks.plan(recipe=each.model_dump_json(), **parameters)
            last = _add_stages(each, plan.output, placer, earlier)
            push = tasks.push(context=plan.output).after(last)
            # `plan` fails on invalid input, so it is not retried.
            for task in (placer.place(plan, LIGHT_POD, retry=False), placer.place(push, LIGHT_POD)):
                task.set_caching_options(False)
                _mount_secret(task, S3_SECRET)
            contexts[f"run_{number}"] = plan.output
            pushes.append(push)
        if sweep:
            arms, compare = [run.arm for run in sweep.runs], tasks.compare_component(list(contexts))
            last = compare(arms=json.dumps(arms), games=sweep.pairing_games, **contexts)
            placer.place(last.after(*pushes), recipe.cluster.tournament).set_caching_options(False)
        return last.outputs["output"]

    return dsl.pipeline(keima, name="keima", display_name=f"Keima: {recipe.name}")


def _count_tasks(recipe: Recipe) -> int:
    return 2 + sum(3 if recipe.cluster.workers(stage.kind) else 1 for stage in stage_table(recipe))


def _work_keys(recipe: Recipe) -> dict[str, str]:
    """Return a key for each stage. In a sweep, stages with the same key share a work folder."""
    sources, outputs, keys = Sources(), dict[str, str](), {}
    for stage in stage_table(recipe):
        inputs = [stage.work_name, stage.folders, [outputs[name] for name in stage.after]]
        keys[stage.name] = digest([inputs, method_of(recipe, stage, sources)[0]])
        outputs[stage.name] = digest([inputs, recipe.results(sources.settings(stage))])
    return keys


def _add_stages(
    recipe: Recipe, context: Any, placer: "_Placer", earlier: dict[str, dsl.PipelineTask]
) -> dsl.PipelineTask:
    """Add a task for each stage, and return the last.

    `earlier` has the tasks of a sweep's other runs, by their keys from `_work_keys`. A task waits
    for an earlier task with the same key, and then reuses that task's work.
    """
    keys = _work_keys(recipe)
    table = {stage.name: stage for stage in stage_table(recipe)}
    added: dict[str, dsl.PipelineTask] = {}
    # Workers are never cached and may produce new outputs, which a cached task would ignore.
    may_cache = not any(recipe.cluster.workers(stage.kind) for stage in table.values())
    for name, stage in table.items():
        waits = [earlier[keys[name]]] if keys[name] in earlier else []
        if recipe.cluster.workers(stage.kind):
            prepare = tasks.prepare(context=context, stage=name)
            prepare.after(*waits, *(added[each] for each in stage.after))
            waits = [_add_workers(name, prepare, recipe.cluster.pod(stage.kind), placer)]
        inputs = {tasks.identifier(each): added[each].outputs["output"] for each in stage.after}
        task = tasks.stage_component(stage, table)(context=context, **inputs).after(*waits)
        added[name] = earlier[keys[name]] = placer.place(task, recipe.cluster.task_pod(stage.kind))
        task.set_caching_options(may_cache)
    return task


def _add_workers(
    stage: str, prepare: dsl.PipelineTask, pod: Pod, placer: "_Placer"
) -> dsl.PipelineTask:
    """Add a loop over the workers that `prepare` lists, and return the worker task.

    The workers have no outputs, since old backends refuse a loop that has any.
    """
    # A task with outputs must have no display name, or KFP 2.5 cannot find them.
    placer.place(prepare, LIGHT_POD).set_caching_options(False)
    with dsl.ParallelFor(prepare.output, parallelism=placer.parallelism) as item:
        worker = placer.place(tasks.worker(item=item, stage=stage), pod)
    return worker.set_caching_options(False).set_display_name(f"{stage} worker")


@dataclass(frozen=True)
class _Placer:
    """Sets the image, resources, node placement, retries and mounts of a task's pod."""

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
