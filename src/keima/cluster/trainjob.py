"""The launcher: a stage on several nodes, as a TrainJob of Kubeflow Trainer v2."""

import os
import signal
import sys
import time
from collections.abc import Iterator

from keima.base.errors import KeimaError
from keima.base.files import digest
from keima.base.progress import note
from keima.cluster.commands import ranks_per_pod, stage_arguments
from keima.cluster.kube import GROUP, VERSION, Kube, Manifest, UnreachableError
from keima.cluster.ticket import Ticket
from keima.stages.recipe import Recipe
from keima.stages.table import Stage

RUNTIME = "keima"
GPU = "nvidia.com/gpu"
_OUTAGE_SECONDS = 600
_LONGEST_POLL_SECONDS = 10
_NORMAL_WAITS = (None, "ContainerCreating", "PodInitializing")


def describe(ticket: Ticket, recipe: Recipe, stage: Stage) -> Manifest:
    """The name is a digest of the job, so that a restarted launcher finds it again."""
    pod = recipe.cluster.pod(stage.kind)
    requests = {"cpu": str(pod.cpus), "memory": f"{pod.memory_gb}Gi"}
    requests |= {GPU: str(pod.gpus)} if pod.gpus else {}
    tracking = ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME")
    spec = {
        "runtimeRef": {"apiGroup": GROUP, "kind": "TrainingRuntime", "name": RUNTIME},
        "trainer": {
            "image": ticket.gpu_image if pod.gpus else ticket.image,
            # torchrun takes its nodes and ranks from the PET_ variables that Trainer sets.
            "command": [
                *("torchrun", "--module", "keima", *stage_arguments(ticket, recipe, stage)),
                *("--heartbeat", str(ticket.heartbeat(stage.name))),
            ],
            "env": [{"name": n, "value": os.environ[n]} for n in tracking if n in os.environ],
            "numNodes": recipe.cluster.nodes(stage.kind),
            "numProcPerNode": ranks_per_pod(recipe, stage),
            "resourcesPerNode": {
                "requests": requests,
                "limits": {name: amount for name, amount in requests.items() if name != "cpu"},
            },
        },
    }
    return {
        "apiVersion": f"{GROUP}/{VERSION}",
        "kind": "TrainJob",
        "metadata": {
            "name": f"keima-{stage.name}-{digest([spec, ticket.made])[:10]}",
            "labels": {"app.kubernetes.io/part-of": "keima"},
        },
        "spec": spec,
    }


def rehearse(job: Manifest) -> None:
    """Raise what `run` would, but make nothing."""
    kube = Kube()
    kube.create_job(job, dry_run=True)
    if kube.get("trainingruntimes", RUNTIME) is None:
        raise KeimaError(
            f"The namespace {kube.namespace} has no TrainingRuntime `{RUNTIME}`. "
            "Apply pipelines/manifests/trainer."
        )


def run(job: Manifest) -> None:
    """Start the job or re-attach to it, and follow it to its end.

    A failed job is left for its logs, until a retry replaces it.
    """
    kube, name = Kube(), job["metadata"]["name"]
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        _start(kube, job)
        _follow(kube, name)
    except SystemExit:
        # An eviction sends SIGTERM too. Then the job trains on, and the retry re-attaches.
        if not _condition(kube.own_pod(), "DisruptionTarget"):
            kube.delete_job(name)
            note(f"Cancelled. Deleted the TrainJob {name}.")
        raise
    kube.delete_job(name)


def _start(kube: Kube, job: Manifest) -> None:
    name = job["metadata"]["name"]
    for _ in _polls():
        if (old := kube.get("trainjobs", name)) is None:
            break
        if "deletionTimestamp" in old["metadata"]:
            continue
        if not _condition(old, "Failed"):
            note(f"Re-attached to the TrainJob {name}.")
            return
        kube.delete_job(name)
    # With the workflow as its owner, the job goes when the run is deleted, launcher or none.
    owners = [
        {key: owner[key] for key in ("apiVersion", "kind", "name", "uid")}
        for owner in kube.own_pod().get("metadata", {}).get("ownerReferences", [])
    ]
    kube.create_job(job | {"metadata": job["metadata"] | {"ownerReferences": owners}})
    note(f"Created the TrainJob {name}.")


def _follow(kube: Kube, name: str) -> None:
    said: set[str] = set()
    answered = time.monotonic()
    for _ in _polls():
        try:
            job, pods = kube.get("trainjobs", name), kube.pods_of(name)
        except UnreachableError:
            if time.monotonic() - answered > _OUTAGE_SECONDS:
                raise
            continue
        answered = time.monotonic()
        if job is None or "deletionTimestamp" in job["metadata"]:
            raise KeimaError(f"The TrainJob {name} was deleted. Run the pipeline again to resume.")
        if _condition(job, "Complete"):
            return
        if failure := _condition(job, "Failed"):
            cause = _first_death(pods) or failure.get("message") or failure.get("reason")
            raise KeimaError(f"The TrainJob {name} failed: {cause}")
        waits = {wait for pod in pods for wait in _waits(pod)}
        waits |= {"it is suspended, or queued"} if _condition(job, "Suspended") else set()
        for wait in sorted(waits - said):
            note(f"  {name} is waiting: {wait}")
        said |= waits


def _polls() -> Iterator[None]:
    started = time.monotonic()
    while True:
        yield
        time.sleep(min(0.2 + (time.monotonic() - started) / 20, _LONGEST_POLL_SECONDS))


def _condition(thing: Manifest, kind: str, status: str = "True") -> Manifest | None:
    conditions = thing.get("status", {}).get("conditions", [])
    return next((c for c in conditions if (c["type"], c["status"]) == (kind, status)), None)


def _states(pod: Manifest, kind: str) -> list[Manifest]:
    containers = pod.get("status", {}).get("containerStatuses", [])
    return [each["state"][kind] for each in containers if kind in each.get("state", {})]


def _waits(pod: Manifest) -> list[str]:
    stuck = [state for state in _states(pod, "waiting") if state.get("reason") not in _NORMAL_WAITS]
    stuck += filter(None, [_condition(pod, "PodScheduled", "False")])
    return [f"{state.get('reason')}: {state.get('message', '')}" for state in stuck]


def _first_death(pods: list[Manifest]) -> str | None:
    """One node's failure fails the rest. The cause is in Keima's own line, or in the earliest."""
    deaths = [
        (pod["metadata"]["name"], state, state.get("message", "").strip())
        for pod in pods
        for state in _states(pod, "terminated")
        if state["exitCode"]
    ]
    if not deaths:
        return None
    name, state, message = min(
        deaths, key=lambda d: (not d[2].startswith("keima: "), d[1].get("finishedAt") or "")
    )
    if message.startswith("keima: "):
        return str(message).removeprefix("keima: ")
    note(message)
    return (
        f"{name} ended with status {state['exitCode']} ({state.get('reason', 'Error')}). "
        f"See `kubectl logs {name}`."
    )
