"""Reading the state and the log of a Kubernetes pod."""

from contextlib import suppress

from keima.base.errors import KeimaError
from keima.pipeline.cluster.kube import Kube, Manifest, condition

_NORMAL_WAITS = (None, "ContainerCreating", "PodInitializing")


class LogCursor:
    """A position in the log of one container, from which the newer lines can be read."""

    def __init__(self, kube: Kube, pod: str, container: str) -> None:
        self._kube, self._pod, self._container, self._read_until = kube, pod, container, ""

    def new_lines(self) -> list[str]:
        """Return the lines that the container has logged since the last call."""
        # Timestamps have a fixed width, so they sort as text. `sinceTime` drops their fraction.
        since, lines = self._read_until, []
        query = {"timestamps": "true"} | ({"sinceTime": since} if since else {})
        for line in self._kube.log(self._pod, container=self._container, **query).split("\n")[:-1]:
            stamp, _, text = line.partition(" ")
            if stamp > since:
                self._read_until = max(self._read_until, stamp)
                lines.append(text)
        return lines


def last_lines(kube: Kube, pod: Manifest, container: str, count: int) -> list[str]:
    """Return the end of a container's log, or nothing if it cannot be read."""
    with suppress(KeimaError):
        log = kube.log(pod["metadata"]["name"], container=container, tailLines=str(count))
        return log.split("\n")[:-1]
    return []


def container_states(pod: Manifest, kind: str) -> list[Manifest]:
    """Return the state of each container of a pod that is `waiting`, or that has `terminated`."""
    status = pod.get("status", {})
    containers = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
    return [each["state"][kind] for each in containers if kind in each.get("state", {})]


def was_out_of_memory(pod: Manifest) -> bool:
    return any(each.get("reason") == "OOMKilled" for each in container_states(pod, "terminated"))


def reasons_to_wait(pod: Manifest) -> list[str]:
    """Return why a pod has not started, such as a lack of free GPUs or a missing image."""
    waiting = container_states(pod, "waiting")
    stuck = [state for state in waiting if state.get("reason") not in _NORMAL_WAITS]
    stuck += filter(None, [condition(pod, "PodScheduled", "False")])
    return [f"{state.get('reason')}: {state.get('message', '')}" for state in stuck]
