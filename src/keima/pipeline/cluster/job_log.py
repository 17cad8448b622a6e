"""Copying a Kubeflow TrainJob's logs and warnings into the log of the task that launched it.

The task's log is still there after the job's pods have been deleted.
"""

from contextlib import suppress

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.pipeline.cluster.kube import Kube, Manifest, condition

_INDEX = "batch.kubernetes.io/job-completion-index"
_NORMAL_WAITS = (None, "ContainerCreating", "PodInitializing")
_OWN_ERROR = "keima: "
_LAST_LINES = 200


class JobLog:
    """A reader of a Kubeflow TrainJob's logs and events, which prints them in this process's log.

    Logs and events that cannot be read are skipped, so that training goes on.
    """

    def __init__(self, kube: Kube, job: str) -> None:
        self._kube, self._job = kube, job
        self._copied_until, self._reported = "", set[str]()
        self.last_wait = "Kubernetes gave no reason"

    def copy_first_node(self, pods: list[Manifest]) -> None:
        """Print the lines that the job's first pod has logged since the last call.

        That pod runs rank 0, the only training process that reports progress.
        """
        for pod in filter(_is_first, pods):
            # Timestamps have a fixed width, so they sort as text. `sinceTime` drops their fraction.
            since = self._copied_until
            query = {"timestamps": "true"} | ({"sinceTime": since} if since else {})
            for line in self._lines(pod, query):
                stamp, _, text = line.partition(" ")
                if stamp > since:
                    self._copied_until = stamp
                    note(text)

    def copy_failed_node(self, pods: list[Manifest]) -> None:
        """Print the end of the log of the pod that made the job fail.

        Nothing is printed if it is the job's first pod, whose log `copy_first_node` prints.
        """
        if (first := _first_failure(pods)) and not _is_first(first[0]):
            note(f"The end of the log of {first[0]['metadata']['name']}:")
            for line in self._lines(first[0], {"tailLines": str(_LAST_LINES)}):
                note(f"  {line}")

    def report_waits(self, job: Manifest, pods: list[Manifest]) -> None:
        """Print, once each, the reasons why the job's pods are not running."""
        waits = [wait for pod in pods for wait in _waits(pod)]
        waits += ["it is suspended, or queued"] if condition(job, "Suspended") else []
        # The JobSet, its Job and its pods are all named after the TrainJob.
        with suppress(KeimaError):
            waits += [
                f"{event.get('reason')}: {event.get('message', '')}"
                for event in self._kube.find("events", fieldSelector="type=Warning")
                if event["involvedObject"].get("name", "").startswith(self._job)
            ]
        for wait in waits:
            if wait not in self._reported:
                self._reported.add(wait)
                self.last_wait = wait
                note(f"  {self._job} is waiting: {wait}")

    def _lines(self, pod: Manifest, query: dict[str, str]) -> list[str]:
        with suppress(KeimaError):
            log = self._kube.log(pod["metadata"]["name"], container="node", **query)
            return log.split("\n")[:-1]
        return []


def failure_cause(pods: list[Manifest]) -> str | None:
    """Return a message that says why a job's pods failed, or None if none has failed."""
    if not (first := _first_failure(pods)):
        return None
    name, state = first[0]["metadata"]["name"], first[1]
    if (message := state.get("message", "").strip()).startswith(_OWN_ERROR):
        return str(message).removeprefix(_OWN_ERROR)
    reason = state.get("reason", "Error")
    return f"{name} ended with status {state['exitCode']} ({reason}). Its log is above."


def _first_failure(pods: list[Manifest]) -> tuple[Manifest, Manifest] | None:
    """Return the pod that caused the job to fail, and the final state of its container.

    A pod that ended with a Keima error is preferred. Otherwise it is the pod that failed first.
    """

    def order(failure: tuple[Manifest, Manifest]) -> tuple[bool, str]:
        state = failure[1]
        return not state.get("message", "").startswith(_OWN_ERROR), state.get("finishedAt") or ""

    ended = ((pod, state) for pod in pods for state in _states(pod, "terminated"))
    return min((each for each in ended if each[1]["exitCode"]), key=order, default=None)


def _is_first(pod: Manifest) -> bool:
    return bool(pod["metadata"].get("annotations", {}).get(_INDEX) == "0")


def _states(pod: Manifest, kind: str) -> list[Manifest]:
    containers = pod.get("status", {}).get("containerStatuses", [])
    return [each["state"][kind] for each in containers if kind in each.get("state", {})]


def _waits(pod: Manifest) -> list[str]:
    stuck = [state for state in _states(pod, "waiting") if state.get("reason") not in _NORMAL_WAITS]
    stuck += filter(None, [condition(pod, "PodScheduled", "False")])
    return [f"{state.get('reason')}: {state.get('message', '')}" for state in stuck]
