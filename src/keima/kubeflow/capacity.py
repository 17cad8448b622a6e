"""Checks that a cluster's nodes and quotas can hold a run's pods."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from kubernetes.utils import parse_quantity

from keima.base.errors import KeimaError
from keima.pipeline.cluster.kube import Kube, Manifest, condition
from keima.pipeline.diagnostics.checks import Caveat
from keima.stages.config.cluster import GPU, LIGHT_POD, LIGHT_REQUESTS, Nodes, Pod
from keima.stages.recipe import Recipe
from keima.stages.table import stage_table

GIB = 2**30

_SETTINGS = {"cpu": "cpus", "memory": "memory_gb", GPU: "gpus"}
_OWNERS_OF_SERVERS = ("ReplicaSet", "StatefulSet", "DaemonSet", "Node")

Amounts = Mapping[str, float]
"""Amounts of cores, bytes of memory and GPUs, keyed by Kubernetes' resource names."""


@dataclass(frozen=True)
class _Demand:
    name: str
    pod: Pod
    together: int
    """The number of pods that must run at once. Shards can run one after another."""

    @property
    def amounts(self) -> Amounts:
        if (pod := self.pod) is LIGHT_POD:
            return _amounts(LIGHT_REQUESTS)
        amounts = {"cpu": pod.cpus, "memory": pod.memory_gb * GIB, GPU: pod.gpus}
        return {name: amount for name, amount in amounts.items() if amount}

    def __str__(self) -> str:
        count, own = f"{self.together} pods" if self.together > 1 else "a pod", self.amounts
        size = f"{own['cpu']:g} CPUs, {own['memory'] / GIB:g} GiB, {self.pod.gpus} GPUs"
        return f"{self.name} needs {count} of {size}"


def check_nodes(kube: Kube, recipe: Recipe) -> str:
    """Raise KeimaError if a stage's pods can never run, or Caveat if they would have to wait."""
    everywhere = kube.in_namespace("")
    nodes = [
        node
        for node in everywhere.find("nodes")
        if condition(node, "Ready") and not node["spec"].get("unschedulable")
    ]
    pods = everywhere.find("pods", fieldSelector="status.phase!=Succeeded,status.phase!=Failed")
    at_best, free = _left_by(filter(_is_permanent, pods), nodes), _left_by(pods, nodes)
    waits, free_gpus = [], 0.0
    for demand in _demands(recipe):
        placement = recipe.cluster.placement(demand.pod)
        allowed = [node["metadata"]["name"] for node in nodes if _admits(node, placement)]
        if not allowed:
            setting = "cluster.gpu_nodes" if demand.pod.gpus else "cluster.cpu_nodes"
            raise KeimaError(
                f"{demand}. Of {len(nodes)} nodes, 0 match {setting}. "
                "Change its tolerations and node_selector."
            )
        _check_room(demand, [at_best[name] for name in allowed])
        if (room := sum(_room(free[name], demand.amounts) for name in allowed)) < demand.together:
            waits.append(f"{demand}, and there is free room for {room}. It will wait.")
        if demand.pod.gpus:
            free_gpus = sum(free[name].get(GPU, 0) for name in allowed)
    if waits:
        raise Caveat(waits[0])
    return "every stage fits" + (f", and {free_gpus:.0f} GPUs are free" if free_gpus else "")


def _check_room(demand: _Demand, nodes: Sequence[Amounts]) -> None:
    """Raise KeimaError, with the setting to lower, if some nodes cannot hold a demand's pods."""
    if (room := sum(_room(node, demand.amounts) for node in nodes)) >= demand.together:
        return
    scarce = min(
        demand.amounts, key=lambda kind: sum(_room(n, {kind: demand.amounts[kind]}) for n in nodes)
    )
    section = f"cluster.{demand.name.replace('-', '_')}"
    setting = f"{section}.nodes" if room else f"{section}.{_SETTINGS[scarce]}"
    advice = "Add nodes" if demand.pod is LIGHT_POD else f"Lower {setting}, or add nodes"
    matching = "cluster.gpu_nodes" if demand.pod.gpus else "cluster.cpu_nodes"
    raise KeimaError(
        f"{demand}. Beside the pods that never end, the {len(nodes)} nodes that match {matching} "
        f"have room for {room}. {advice}."
    )


def check_quota(kube: Kube, recipe: Recipe) -> str:
    quotas, waits = kube.find("resourcequotas"), []
    for quota in quotas:
        name, stated = quota["metadata"]["name"], quota["spec"].get("hard", {})
        hard, used = _amounts(stated), _amounts(quota["status"].get("used", {}))
        if "limits.cpu" in hard and not kube.find("limitranges"):
            raise KeimaError(
                f"The quota `{name}` refuses pods without a CPU limit, and Keima's have none. "
                "Take limits.cpu out of it, or give the namespace a LimitRange with a default."
            )
        for demand in _demands(recipe):
            for key, amount in _counted(demand).items():
                if amount > hard.get(key, math.inf):
                    raise KeimaError(
                        f"{demand}, and the quota `{name}` allows {stated[key]} of {key}. "
                        "Raise the quota, or shrink the stage's pods."
                    )
                if amount + used.get(key, 0) > hard.get(key, math.inf):
                    waits.append(f"{demand}, and others are using the {key} of `{name}`.")
    if waits:
        raise Caveat(f"{waits[0]} It will wait.")
    return "enough for every stage" if quotas else "none"


def _counted(demand: _Demand) -> Amounts:
    """Return a demand's amounts under each name that a quota may use for them.

    For a TrainJob, they include the launcher's pod.
    """
    launcher = _Demand(demand.name, LIGHT_POD, 1).amounts if demand.together > 1 else {}
    return {
        prefix + kind: amount * demand.together + launcher.get(kind, 0)
        for kind, amount in demand.amounts.items()
        for prefix in ("", "requests.", "limits.")
    }


def _demands(recipe: Recipe) -> Iterator[_Demand]:
    yield _Demand("plan", LIGHT_POD, 1)
    for kind in dict.fromkeys(stage.kind for stage in stage_table(recipe)):
        yield _Demand(kind, recipe.cluster.pod(kind), recipe.cluster.nodes(kind))


def _admits(node: Manifest, placement: Nodes) -> bool:
    def is_tolerated(taint: Manifest) -> bool:
        return taint["effect"] == "PreferNoSchedule" or any(
            all(taint.get(part) == each[part] for part in each.keys() - {"operator"})
            for each in placement.toleration_specs()
        )

    has_labels = placement.labels().items() <= node["metadata"].get("labels", {}).items()
    return has_labels and all(map(is_tolerated, node["spec"].get("taints", [])))


def _room(held: Amounts, wanted: Amounts) -> int:
    """Return how many pods that request `wanted` fit on a node that has the resources `held`."""
    return max(int(min(held.get(kind, 0) // amount for kind, amount in wanted.items())), 0)


def _is_permanent(pod: Manifest) -> bool:
    """Return whether a pod is a server, such as MLflow, for whose end a run would wait for ever."""
    owners = pod["metadata"].get("ownerReferences", [])
    return any(owner["kind"] in _OWNERS_OF_SERVERS for owner in owners)


def _left_by(pods: Iterable[Manifest], nodes: Sequence[Manifest]) -> Mapping[str, Amounts]:
    """Return the resources that some pods' requests leave on each node, by the node's name."""
    left = {n["metadata"]["name"]: dict(_amounts(n["status"]["allocatable"])) for n in nodes}
    for pod in pods:
        own = left.get(pod["spec"].get("nodeName", ""), {})
        for container in pod["spec"]["containers"]:
            for kind, amount in _amounts(container["resources"].get("requests", {})).items():
                own[kind] = own.get(kind, 0) - amount
    return left


def _amounts(quantities: Mapping[str, str]) -> Amounts:
    return {name: float(parse_quantity(text)) for name, text in quantities.items()}
