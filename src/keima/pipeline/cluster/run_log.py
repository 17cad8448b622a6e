"""Keima's own lines in the logs of a Kubeflow run's pods.

Most of a task's log comes from Kubeflow Pipelines. So each task prints a marker before and after
its work, and a reader keeps the lines between the two.
"""

import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from keima.base.errors import BAD_INPUT, ERROR_PREFIX, one_line_errors
from keima.pipeline.cluster.kube import Kube, Manifest
from keima.pipeline.cluster.pods import LogCursor, was_out_of_memory
from keima.pipeline.cluster.retries import out_of_memory
from keima.pipeline.cluster.submission import RUN_LABEL

TASK = "KEIMA_TASK"
"""The environment variable that names a pod's task, or the stage that the task is a part of."""

_BEGIN, _END = "Keima's task begins: ", "Keima's task ends with status "
_KFP_LINE = re.compile(r"time=|Error: exit status|[IWEF]\d{4} \d\d:|\[KFP Executor")
_CONTAINER = "main"


@contextmanager
def marked_task(title: str) -> Iterator[None]:
    """Mark the `with` block in the pod's log as the task `title`, and print any error in it."""
    print(_BEGIN + title, file=sys.stderr, flush=True)
    status = 1
    try:
        with one_line_errors():
            yield
        status = 0
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
        raise
    except Exception:
        traceback.print_exc()
        raise SystemExit(status) from None
    finally:
        print(f"{_END}{status}", file=sys.stderr, flush=True)


@dataclass
class TaskLog:
    """The lines that Keima has logged in the pod of one task."""

    pod: Manifest
    kind: str
    title: str
    lines: list[str] = field(default_factory=list)
    status: int | None = None
    """The task's exit status, or None if it is still running or was killed."""
    is_inside: bool | None = None
    """Whether the next line is Keima's, or None if no line has been read."""

    def add(self, lines: list[str]) -> list[str]:
        """Take the pod's next lines, and return those that are Keima's."""
        own: list[str] = []
        for line in lines:
            if self.is_inside is None:  # Kubernetes drops the start of a long log
                self.is_inside = not _KFP_LINE.match(line)
            if line.startswith(_BEGIN):
                self.title, self.is_inside, own = line.removeprefix(_BEGIN), True, []
            elif line.startswith(_END):
                self.status, self.is_inside = int(line.removeprefix(_END)), False
            elif self.is_inside and line != self.title and not _KFP_LINE.match(line):
                own.append(line)
        self.lines += own
        return own

    @property
    def lasting_failure(self) -> str:
        """The cause of a failure that another try would meet again, or "" if there is none."""
        if self.status == BAD_INPUT:
            errors = [line for line in self.lines if line.startswith(ERROR_PREFIX)]
            return errors[-1].removeprefix(ERROR_PREFIX) if errors else "Its log has no cause."
        return out_of_memory(self.kind) if self.status != 0 and was_out_of_memory(self.pod) else ""


class RunLog:
    """The logs of all the tasks of one run in Kubeflow Pipelines, as far as they have been read."""

    def __init__(self, kube: Kube, run_id: str) -> None:
        self._kube, self._selector = kube, f"{RUN_LABEL}={run_id}"
        self._tasks: dict[str, TaskLog] = {}
        self._cursors: dict[str, LogCursor] = {}
        self.pods: list[Manifest] = []
        """All the run's pods, with those of KFP's own drivers."""

    @property
    def tasks(self) -> list[TaskLog]:
        return list(self._tasks.values())

    def read(self) -> Iterator[tuple[TaskLog, str]]:
        """Yield each of Keima's lines that has not been read before, with its task."""
        found = self._kube.find("pods", labelSelector=self._selector)
        self.pods = sorted(found, key=lambda pod: pod["metadata"]["creationTimestamp"])
        for pod in self.pods:
            if not (kind := task_of(pod)):
                continue
            name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
            task = self._tasks.setdefault(uid, TaskLog(pod, kind, kind))
            task.pod = pod
            if task.status is None:
                cursor = self._cursors.setdefault(uid, LogCursor(self._kube, name, _CONTAINER))
                yield from ((task, line) for line in task.add(cursor.new_lines()))

    def text(self) -> str:
        """Read the logs to their ends, and return them with each task's lines under its title."""
        for _ in self.read():
            pass
        parts = ([task.title, *task.lines] for task in self.tasks if task.lines)
        return "".join(f"{line}\n" for part in parts for line in part)


def task_of(pod: Manifest) -> str:
    """Return the name of a pod's task or stage, or "" if it is not a pod of Keima's."""
    variables = (each for own in pod["spec"]["containers"] for each in own.get("env", []))
    return next((str(each.get("value")) for each in variables if each["name"] == TASK), "")
