"""Showing the progress, the outcome and the log of a run in Kubeflow Pipelines."""

import itertools
import time

from keima.base.errors import KeimaError
from keima.base.progress import note, warn
from keima.kubeflow.connection import Connection
from keima.pipeline.cluster.ending import EXIT_TASK
from keima.pipeline.cluster.kfp_api import KfpRun
from keima.pipeline.cluster.kube import UnreachableError
from keima.pipeline.cluster.pods import reasons_to_wait
from keima.pipeline.cluster.run_log import RunLog, task_of
from keima.pipeline.cluster.submission import TRACKING_URI

_LONGEST_POLL_SECONDS = 10
_USUAL_WAIT_SECONDS = 45  # for which one pod of a small cluster waits for another


def follow(cluster: Connection, run: KfpRun) -> KfpRun:
    """Print a run's progress until it ends, and return its last state.

    If the run is resumed after the loss of a pod, the new run is followed in its place. A lost
    connection is waited for.
    """
    printer, is_connected = _ProgressPrinter(cluster, run), True
    for poll in itertools.count():
        try:
            run = cluster.kfp.run(run.id)
            printer.print_news(run)
            if run.has_ended:
                if not (successor := cluster.kfp.successor(run)):
                    break
                run, printer = successor, _ProgressPrinter(cluster, successor)
            if not is_connected:
                note("The connection is back.")
            is_connected = True
        except UnreachableError as error:
            if is_connected:
                warn(
                    f"{error} The run goes on, and this command waits for the connection. "
                    f"`keima cluster status {run.name} --wait` attaches again."
                )
            is_connected = False
        time.sleep(min(1 + poll / 30, _LONGEST_POLL_SECONDS))
    if run.state != "SUCCEEDED" and printer.lacks_exit_task():
        note(f"{run.name} was cancelled, or its exit task could not start.")
    return run


class _ProgressPrinter:
    """A printer of the new lines of a run's tasks, each under its task's title."""

    def __init__(self, cluster: Connection, run: KfpRun) -> None:
        self._log = RunLog(kube, run.id) if (kube := cluster.optional_kube) else None
        self._title, self._said = "", set[str]()
        self._waiting_since: dict[str, float] = {}

    def print_news(self, run: KfpRun) -> None:
        if not self._log:
            self._say_once(f"The run is {run.state.lower()}.")
            return
        try:
            for task, line in self._log.read():
                if task.title != self._title:
                    note(task.title, style="bold")
                    self._title = task.title
                note(line)
        except KeimaError as error:  # KFP may still be reached, through --host
            self._say_once(f"warning: The run's progress cannot be shown. {error}")
            return
        now = time.monotonic()
        self._waiting_since = {
            line: self._waiting_since.get(line, now) for line in _waits(self._log)
        }
        for line, since in self._waiting_since.items():
            if now - since > _USUAL_WAIT_SECONDS:
                self._say_once(line)

    def lacks_exit_task(self) -> bool:
        """Return whether the logs that were read have no line of the run's exit task."""
        tasks = self._log.tasks if self._log else []
        return bool(tasks) and not any(task.lines for task in tasks if task.kind == EXIT_TASK)

    def _say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            note(line)


def summary(cluster: Connection, run: KfpRun) -> list[str]:
    """Return the latest line of each task, or the run's outcome once its pods are gone."""
    if not (kube := cluster.optional_kube):
        return []
    (log := RunLog(kube, run.id)).text()
    tasks = [task for task in log.tasks if task.lines]
    if not tasks and run.has_ended:
        return list(filter(None, [_stored_ending(cluster, run)[0]]))
    width = max((len(task.title) for task in tasks), default=0)
    return [f"{task.title:<{width}}  {task.lines[-1].strip()}" for task in tasks] + _waits(log)


def whole_log(cluster: Connection, run: KfpRun) -> str:
    """Return Keima's lines of a run's log, from its pods or from MLflow once they are gone."""
    text = RunLog(cluster.kube, run.id).text()
    if not text and run.has_ended and not (text := _stored_ending(cluster, run)[1]):
        raise KeimaError(f"The pods of {run.name} are gone. KFP's UI has their archived logs.")
    return text


def _waits(log: RunLog) -> list[str]:
    return [
        f"{task_of(pod) or 'A driver of KFP'} is waiting. {reason}"
        for pod in log.pods
        for reason in reasons_to_wait(pod)
    ]


def _stored_ending(cluster: Connection, run: KfpRun) -> tuple[str, str]:
    from keima.pipeline.tracking.kfp_runs import stored_ending  # MLflow is slow to import

    with cluster.using_mlflow(run.parameters.get("tracking_uri", TRACKING_URI)):
        return stored_ending(run.name)
