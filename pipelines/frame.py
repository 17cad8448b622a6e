"""What all of Keima's KFP pipelines share: their parameters, their exit task and their pods."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kfp import dsl, kubernetes
from kfp.compiler import Compiler

from keima.base.errors import KeimaError
from keima.base.urls import refuse_login
from keima.kubeflow.components import tasks
from keima.pipeline.cluster.context import CLAIM, FOLDER, MOUNT
from keima.pipeline.cluster.credentials import MLFLOW_SECRET, SECRETS_MOUNT, WEBHOOK_SECRET
from keima.pipeline.cluster.ending import EXIT_TASK
from keima.pipeline.cluster.kfp_api import Version
from keima.pipeline.cluster.run_log import TASK
from keima.pipeline.cluster.submission import RUN_ID, RUN_LABEL, Parameters
from keima.stages.config.cluster import GPU, LIGHT_POD, LIGHT_REQUESTS, Cluster, Pod

_HAS_RETRY_POLICIES = Version(2, 18)
_LARGEST_INPUT = 50_000
"""The most bytes that a task's constant input may have, such as the recipe.

Argo keeps about ten copies of it in a workflow, which cannot exceed 1 MB.
"""


@dataclass(frozen=True)
class Placer:
    """The settings that give a task's pod its image, resources, node, retries and mounts."""

    parameters: Parameters
    cluster: Cluster
    backend: Version | None

    def place(
        self, task: dsl.PipelineTask, name: str, pod: Pod = LIGHT_POD, secret: str = ""
    ) -> dsl.PipelineTask:
        """Configure the task `name`, or a task of the stage `name`. `secret` is mounted for it."""
        task.set_container_image(self.parameters.gpu_image if pod.gpus else self.parameters.image)
        self._size(task, name, pod)
        nodes = self.cluster.placement(pod)
        for key, value in nodes.labels().items():
            kubernetes.add_node_selector(task, key, value)
        for toleration in nodes.toleration_specs():
            kubernetes.add_toleration(task, **toleration)
        if self.cluster.image_pull_secrets:
            kubernetes.set_image_pull_secrets(task, list(self.cluster.image_pull_secrets))
        # This only replaces a lost pod sooner than the exit task would. Without a policy, KFP
        # would retry bad input, and by default it retries nothing after the first hour.
        has_policies = self.backend and self.backend >= _HAS_RETRY_POLICIES
        if has_policies and self.cluster.retries and name != EXIT_TASK:
            task.set_retry(self.cluster.retries, backoff_max_duration="2160h", policy="OnError")
        kubernetes.mount_pvc(task, CLAIM, MOUNT)
        # Loader workers and NCCL pass data through /dev/shm, which is 64 MB by default.
        kubernetes.empty_dir_mount(task, "shm", "/dev/shm", medium="Memory")
        task.set_env_variable(TASK, name)
        if self.backend:
            task.set_env_variable(FOLDER, self.cluster.folder)
            kubernetes.use_field_path_as_env(task, "KEIMA_NAMESPACE", "metadata.namespace")
            kubernetes.use_field_path_as_env(task, "KEIMA_POD", "metadata.name")
            kubernetes.use_field_path_as_env(task, RUN_ID, f"metadata.labels['{RUN_LABEL}']")
        for each in filter(None, (MLFLOW_SECRET, secret)):
            kubernetes.use_secret_as_volume(task, each, f"{SECRETS_MOUNT}/{each}", optional=True)
        # KFP's cache cannot see the volume, on which each task looks for finished work itself.
        return task.set_caching_options(False)

    def _size(self, task: dsl.PipelineTask, name: str, pod: Pod) -> None:
        memory, requests = pod.memory_gb, {"cpu": str(pod.cpus), "memory": f"{pod.memory_gb}Gi"}
        if pod is LIGHT_POD:
            requests = LIGHT_REQUESTS
            if tasks.identifier(name) in Cluster.model_fields:
                memory = max(memory, self.cluster.pod(name).memory_gb)
        task.set_cpu_request(requests["cpu"]).set_memory_request(requests["memory"])
        task.set_memory_limit(f"{memory}Gi")
        if pod.gpus:
            task.set_accelerator_type(GPU).set_accelerator_limit(pod.gpus)


def framed(
    name: str,
    add_tasks: Callable[[Placer], None],
    cluster: Cluster,
    defaults: Parameters,
    backend: Version | None,
) -> Any:
    """Return the KFP pipeline `name`, whose own tasks `add_tasks` creates.

    The pipeline uses only the fields that the KFP version `backend` supports. If that is None, the
    pipeline is for `kfp.local`, and has no exit task.
    """
    if backend:
        backend.check_supported()
    for url in (defaults.remote, defaults.tracking_uri, defaults.kfp_address):
        refuse_login(url)

    def keima(
        overrides: str = "",
        data: str = defaults.data,
        remote: str = defaults.remote,
        tracking_uri: str = defaults.tracking_uri,
        image: str = defaults.image,
        gpu_image: str = defaults.gpu_image,
        kfp_address: str = defaults.kfp_address,
        reuse: bool = True,
        earlier_tries: str = "",
    ) -> None:
        """Train and rate a Go program from a recipe.

        Args:
            overrides: Changes to the recipe, such as `seed=1 search.mixing=0.25`. The `cluster`
                settings shape the graph, and cannot change here.
            data: The md5 in a data.dvc, or a folder on the volume. Empty means the starter games.
            remote: The DVC remote that has the games and gets the outputs.
            tracking_uri: The MLflow server.
            image: The image for pods without a GPU.
            gpu_image: The image for pods with a GPU.
            kfp_address: The address of this UI, to which the run in MLflow links.
            reuse: Whether to end at once if an earlier run has done all the work.
            earlier_tries: Leave this empty. It has the ids of the runs that this one resumes.
        """
        addresses = (data, remote, tracking_uri, image, gpu_image, kfp_address)
        placer = Placer(Parameters(overrides, *addresses, reuse, earlier_tries), cluster, backend)
        if not backend:
            add_tasks(placer)
            return
        close = tasks.close(
            tracking_uri=tracking_uri, earlier_tries=earlier_tries, retries=cluster.retries
        )
        with dsl.ExitHandler(placer.place(close, EXIT_TASK, secret=WEBHOOK_SECRET), name="run"):
            add_tasks(placer)

    return dsl.pipeline(keima, name=name)


def constant_input(text: str, what: str) -> str:
    """Return the text unchanged, or raise KeimaError if it is too large for a workflow."""
    if (size := len(text.encode())) > _LARGEST_INPUT:
        raise KeimaError(
            f"The {what} has {size:,} bytes, and Kubernetes can hold a run with at most "
            f"{_LARGEST_INPUT:,}. Shorten its longest lists."
        )
    return text


def compiled(pipeline: Any) -> str:
    """Return a pipeline as the YAML that KFP takes."""
    with tempfile.TemporaryDirectory() as scratch:
        Compiler().compile(pipeline, str(file := Path(scratch, "pipeline.yaml")))
        return file.read_text(encoding="utf-8")
