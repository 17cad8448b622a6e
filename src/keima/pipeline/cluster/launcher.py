"""Running a Kubeflow TrainJob, which trains on several nodes, from a task of the pipeline.

The task creates the job, or finds the one that an earlier attempt created. It then copies the job's
log until the job ends, and deletes it.
"""

import signal
import sys
import time
from collections.abc import Iterator

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.pipeline.cluster.job_log import JobLog, job_failure
from keima.pipeline.cluster.kube import Kube, Manifest, UnreachableError, condition

_OUTAGE_SECONDS = 600
_DELETION_SECONDS = 600
_STUCK_SECONDS = 180
_LONGEST_POLL_SECONDS = 10


def run(job: Manifest, kind: str, start_minutes: float) -> None:
    """Start the Kubeflow TrainJob with the manifest `job`, wait for it to finish, and delete it.

    `kind` is the stage that it trains. KeimaError is raised if the job fails, or if its pods do not
    start in `start_minutes`. A failed job is left until a retry replaces it or the run ends.
    """
    kube, name = Kube.in_pod(), job["metadata"]["name"]
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        _start(kube, job)
        _follow(kube, job, kind, start_minutes)
    except SystemExit:
        # SIGTERM also comes if this pod is evicted or deleted. Then the job trains on, and the
        # next try re-attaches.
        pod = kube.own_pod()
        if not (condition(pod, "DisruptionTarget") or _is_deleted(pod)):
            kube.delete("trainjobs", name)
            note(f"Cancelled. Deleted the TrainJob {name}.")
        raise
    kube.delete("trainjobs", name)


def _start(kube: Kube, job: Manifest) -> None:
    name = job["metadata"]["name"]
    # With the workflow as its owner, the job is garbage-collected when the run is deleted.
    owners = [
        {key: owner[key] for key in ("apiVersion", "kind", "name", "uid")}
        for owner in kube.own_pod().get("metadata", {}).get("ownerReferences", [])
    ]
    old = kube.get("trainjobs", name)
    if old and not (condition(old, "Failed") or "deletionTimestamp" in old["metadata"]):
        kube.patch("trainjobs", name, {"metadata": {"ownerReferences": owners}})
        note(f"Re-attached to the TrainJob {name}.")
        return
    kube.delete("trainjobs", name)
    _wait_until_gone(kube, name)
    kube.create("trainjobs", job | {"metadata": job["metadata"] | {"ownerReferences": owners}})
    note(f"Created the TrainJob {name}.")


def _wait_until_gone(kube: Kube, name: str) -> None:
    """Wait until the deleted TrainJob `name` and its pods are gone.

    The job that replaces it must not start sooner, since both would write the same checkpoints.
    """
    for waited in _polls():
        pods = _pods(kube, name)
        left = [f"pod/{pod['metadata']['name']}" for pod in pods]
        left += [f"trainjob/{name}"] if kube.get("trainjobs", name) else []
        if not left:
            return
        if waited <= _DELETION_SECONDS:
            continue
        if len(left) == sum(map(_is_deleted, pods)):
            return  # their nodes are lost, and Kubernetes keeps such pods until the nodes return
        raise KeimaError(
            f"{left[0]} of an earlier try is still there, {_DELETION_SECONDS} seconds after "
            "its deletion. Remove it with `kubectl delete --force`."
        )


def _follow(kube: Kube, wanted: Manifest, kind: str, start_minutes: float) -> None:
    name, nodes = wanted["metadata"]["name"], wanted["spec"]["trainer"]["numNodes"]
    log, last_answer, last_running, last_whole = JobLog(kube, name), 0.0, 0.0, 0.0
    for now in _polls():
        try:
            job, pods = kube.get("trainjobs", name), _pods(kube, name)
        except UnreachableError:
            if now - last_answer > _OUTAGE_SECONDS:
                raise
            continue
        last_answer = now
        if job is None or "deletionTimestamp" in job["metadata"]:
            raise KeimaError(f"The TrainJob {name} was deleted. `keima cluster retry` resumes.")
        created = job["metadata"]["creationTimestamp"]
        pods = [pod for pod in pods if pod["metadata"]["creationTimestamp"] >= created]
        log.copy_first_node(pods)
        if condition(job, "Complete"):
            return
        if not any(_is_deleted(pod) or pod["status"].get("phase") == "Failed" for pod in pods):
            last_whole = now
        # A job is not marked as failed while one of its pods is stuck on a lost node.
        if (is_stuck := now - last_whole > _STUCK_SECONDS) or condition(job, "Failed"):
            log.copy_failed_node(pods)
            if is_stuck:
                kube.delete("trainjobs", name)
            raise job_failure(job, pods, kind)
        if sum(pod["status"].get("phase") != "Pending" for pod in pods) >= nodes:
            last_running = now
            continue
        log.report_waits(job, pods)
        if now - last_running > 60 * start_minutes:
            kube.delete("trainjobs", name)
            raise KeimaError(
                f"The TrainJob {name} did not get its {nodes} pods in {start_minutes:g} minutes, "
                f"and was deleted ({log.last_wait}). Run `keima cluster check`, "
                "or raise cluster.start_minutes."
            )


def _is_deleted(pod: Manifest) -> bool:
    return "deletionTimestamp" in pod.get("metadata", {})


def _pods(kube: Kube, job: str) -> list[Manifest]:
    return kube.find("pods", labelSelector=f"jobset.sigs.k8s.io/jobset-name={job}")


def _polls() -> Iterator[float]:
    """Yield the seconds since the first iteration, for ever, for a loop that polls a server.

    The sleep between iterations grows with time, up to ten seconds.
    """
    started = time.monotonic()
    while True:
        yield time.monotonic() - started
        time.sleep(min(0.2 + (time.monotonic() - started) / 20, _LONGEST_POLL_SECONDS))
