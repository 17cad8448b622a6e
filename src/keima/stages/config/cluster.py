"""The CPUs, memory and GPUs that each stage requests on Kubernetes. A run with DVC ignores them."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from keima.base.settings import Count, Settings

GPU = "nvidia.com/gpu"

_LABEL = re.compile(r"(?P<key>[\w./-]+)=(?P<value>[\w.-]*)", re.ASCII)
_TAINT = re.compile(
    r"(?P<key>[\w./-]+)(=(?P<value>[\w.-]+))?(:(?P<effect>NoSchedule|PreferNoSchedule|NoExecute))?",
    re.ASCII,
)


def _parse(pattern: re.Pattern[str], text: str, form: str) -> dict[str, str]:
    if not (found := pattern.fullmatch(text)):
        raise ValueError(f"write it as {form}")
    return {name: part for name, part in found.groupdict().items() if part is not None}


def _check_label(text: str) -> str:
    _parse(_LABEL, text, "KEY=VALUE")
    return text


def _check_taint(text: str) -> str:
    _parse(_TAINT, text, "KEY, KEY=VALUE or KEY=VALUE:NoSchedule")
    return text


class Nodes(Settings):
    node_selector: tuple[Annotated[str, AfterValidator(_check_label)], ...] = ()
    """The labels that a Kubernetes node must have to run the pods, each as KEY=VALUE."""
    tolerations: tuple[Annotated[str, AfterValidator(_check_taint)], ...] = ()
    """The node taints to tolerate, each as KEY[=VALUE][:EFFECT]. An omitted part matches any."""

    def labels(self) -> dict[str, str]:
        return {key: value for key, _, value in (s.partition("=") for s in self.node_selector)}

    def toleration_specs(self) -> list[dict[str, str]]:
        """Return the tolerations in the form that a Kubernetes pod spec uses."""
        parts = (_parse(_TAINT, text, "") for text in self.tolerations)
        return [each | {"operator": "Equal" if "value" in each else "Exists"} for each in parts]


class GpuNodes(Nodes):
    tolerations: tuple[Annotated[str, AfterValidator(_check_taint)], ...] = (GPU,)
    """The node taints to tolerate, each as KEY[=VALUE][:EFFECT]. An omitted part matches any."""


class Pod(Settings):
    cpus: Count = 2
    """The number of CPUs for each pod."""
    memory_gb: PositiveInt = 4
    """The memory for each pod, in GiB."""
    gpus: NonNegativeInt = 0
    """The number of GPUs for each pod."""


LIGHT_POD = Pod(cpus=1, memory_gb=4)
"""The pod of a task that mostly waits, or that gathers the results of other pods."""
LIGHT_REQUESTS = {"cpu": "100m", "memory": "512Mi"}
"""What such a pod requests. It is little, so that it never keeps out the pods that it waits for."""


class TrainerPods(Pod):
    nodes: Count = 1
    """The number of pods that train together, one process a GPU. Over 1 needs Kubeflow Trainer."""


class ShardPods(Pod):
    shards: Count = 1
    """The number of pods that each play a share of the games."""


class Cluster(Settings):
    retries: NonNegativeInt = 3
    """The number of retries after a crash or a lost pod. A retry resumes from its checkpoint."""
    start_minutes: PositiveFloat = 120
    """The minutes within which all pods of a TrainJob must start, or it fails and is deleted."""
    folder: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]*$")] = ""
    """A folder of the volume for the run's files. Runs in different folders share no work."""
    image_pull_secrets: tuple[str, ...] = ()
    """The names of secrets with a private registry's credentials."""
    cpu_nodes: Nodes = Nodes()
    gpu_nodes: GpuNodes = GpuNodes()
    ingest: Pod = Pod()
    sl_policy: TrainerPods = TrainerPods()
    rollout_policy: Pod = Pod()
    rl_policy: TrainerPods = TrainerPods()
    value_games: ShardPods = ShardPods()
    value: TrainerPods = TrainerPods()
    ownership: Pod = Pod()
    policy_value_games: ShardPods = ShardPods()
    labels: ShardPods = ShardPods()
    policy_value: TrainerPods = TrainerPods()
    zero_start: TrainerPods = TrainerPods()
    zero: TrainerPods = TrainerPods()
    tournament: ShardPods = ShardPods()
    promote: Pod = Pod()
    report: Pod = Pod()

    def pod(self, stage: str) -> Pod:
        """Return a stage's pod settings, given its name. Stages like `zero-1-10` use `zero`."""
        pod: Pod = getattr(self, stage.replace("-", "_"))
        return pod

    def placement(self, pod: Pod) -> Nodes:
        return self.gpu_nodes if pod.gpus else self.cpu_nodes

    def has_gpus(self) -> bool:
        return any(isinstance(pod, Pod) and pod.gpus for _, pod in self)

    def workers(self, stage: str) -> int:
        """Return how many extra Kubeflow tasks do the stage's work, or 0 if its own task does it.

        A stage has one such worker task for each shard, if its games are divided into several
        shards. Otherwise it has one if it uses GPUs on a single node. The workers are separate
        tasks so that none of them starts if the stage is already finished.
        """
        if self.shards(stage) > 1:
            return self.shards(stage)
        return int(self.pod(stage).gpus > 0 and self.nodes(stage) == 1)

    def task_pod(self, stage: str) -> Pod:
        """Return the pod settings for the Kubeflow task that produces the stage's output.

        If other pods do the stage's work, this task only waits for them or gathers their results,
        and so it gets a small pod.
        """
        return LIGHT_POD if self.workers(stage) or self.nodes(stage) > 1 else self.pod(stage)

    def nodes(self, stage: str) -> int:
        return pod.nodes if isinstance(pod := self.pod(stage), TrainerPods) else 1

    def shards(self, stage: str) -> int:
        return pod.shards if isinstance(pod := self.pod(stage), ShardPods) else 1
