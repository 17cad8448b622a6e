"""Copying a Kubeflow TrainJob's logs and warnings into the log of the task that launched it.

The task's log is still there after the job's pods have been deleted.
"""

from contextlib import suppress

from keima.base.errors import ERROR_PREFIX, KeimaError
from keima.base.progress import note
from keima.pipeline.cluster.kube import Kube, Manifest, condition
from keima.pipeline.cluster.pods import (
    LogCursor,
    container_states,
    last_lines,
    reasons_to_wait,
    was_out_of_memory,
)
from keima.pipeline.cluster.retries import TransientError, out_of_memory

_INDEX = "batch.kubernetes.io/job-completion-index"
_CONTAINER = "node"
_LAST_LINES = 200


class JobLog:
    """A reader of a Kubeflow TrainJob's logs and events, which prints them in this process's log.

    Logs and events that cannot be read are skipped, so that training goes on.
    """

    def __init__(self, kube: Kube, job: str) -> None:
        self._kube, self._job = kube, job
        self._cursors, self._reported = dict[str, LogCursor](), set[str]()
        self.last_wait = "Kubernetes gave no reason"

    def copy_first_node(self, pods: list[Manifest]) -> None:
        """Print the lines that the job's first pod has logged since the last call.

        That pod runs rank 0, the only training process that reports progress.
        """
        for name in (pod["metadata"]["name"] for pod in pods if _is_first(pod)):
            cursor = self._cursors.setdefault(name, LogCursor(self._kube, name, _CONTAINER))
            with suppress(KeimaError):
                for line in cursor.new_lines():
                    note(line)

    def copy_failed_node(self, pods: list[Manifest]) -> None:
        """Print the end of the log of the pod that made the job fail.

        Nothing is printed if it is the job's first pod, whose log `copy_first_node` prints.
        """
        if (first := _first_failure(pods)) and not _is_first(first[0]):
            note(f"The end of the log of {first[0]['metadata']['name']}:")
            for line in last_lines(self._kube, first[0], _CONTAINER, _LAST_LINES):
                note(f"  {line}")

    def report_waits(self, job: Manifest, pods: list[Manifest]) -> None:
        """Print, once each, the reasons why the job's pods are not running."""
        waits = [wait for pod in pods for wait in reasons_to_wait(pod)]
        waits += ["it is suspended, or queued"] if condition(job, "Suspended") else []
        # The JobSet, its Job and its pods are all named after the TrainJob, as were those of
        # an earlier try.
        created = job["metadata"]["creationTimestamp"]
        with suppress(KeimaError):
            waits += [
                f"{event.get('reason')}: {event.get('message', '')}"
                for event in self._kube.find("events", fieldSelector="type=Warning")
                if event["involvedObject"].get("name", "").startswith(self._job)
                and (event.get("lastTimestamp") or event.get("eventTime") or created) >= created
            ]
        for wait in waits:
            if wait not in self._reported:
                self._reported.add(wait)
                self.last_wait = wait
                note(f"  {self._job} is waiting: {wait}")


def job_failure(job: Manifest, pods: list[Manifest], kind: str) -> KeimaError:
    """Return the error that says why the TrainJob of the stage `kind` has failed.

    It is a TransientError, unless the job would fail again for bad input or for lack of memory.
    """
    failed = f"The TrainJob {job['metadata']['name']} failed."
    if any(map(was_out_of_memory, pods)):
        return KeimaError(f"{failed} {out_of_memory(kind)}")
    if not (first := _first_failure(pods)):
        return TransientError(f"{failed} One of its pods was lost.")
    name, state = first[0]["metadata"]["name"], first[1]
    if (message := state.get("message", "").strip()).startswith(ERROR_PREFIX):
        return KeimaError(f"{failed} {message.removeprefix(ERROR_PREFIX)}")
    return TransientError(f"{failed} {name} ended with status {state['exitCode']}.")


def _first_failure(pods: list[Manifest]) -> tuple[Manifest, Manifest] | None:
    """Return the pod that caused the job to fail, and the final state of its container.

    A pod that ended with a Keima error is preferred. Otherwise it is the pod that failed first.
    """

    def order(failure: tuple[Manifest, Manifest]) -> tuple[bool, str]:
        state = failure[1]
        return not state.get("message", "").startswith(ERROR_PREFIX), state.get("finishedAt") or ""

    ended = ((pod, state) for pod in pods for state in container_states(pod, "terminated"))
    return min((each for each in ended if each[1]["exitCode"]), key=order, default=None)


def _is_first(pod: Manifest) -> bool:
    return bool(pod["metadata"].get("annotations", {}).get(_INDEX) == "0")
