"""The exit task of a Kubeflow run, which runs after success, failure and cancellation alike.

If the run stopped only because a pod was lost, the task starts another run of the same name, which
resumes from the checkpoints. Otherwise it releases what the run still holds, closes its runs in
MLflow with the cause, and posts the result to a webhook.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import requests

from keima.base.errors import KeimaError
from keima.base.progress import note, warn
from keima.pipeline.cluster.context import volume, volume_root
from keima.pipeline.cluster.credentials import use_tracking_server, webhook_address
from keima.pipeline.cluster.kfp_api import KfpApi, KfpRun
from keima.pipeline.cluster.kube import Kube, Manifest
from keima.pipeline.cluster.naming import KfpIdentity
from keima.pipeline.cluster.retries import TransientError, patiently
from keima.pipeline.cluster.run_log import RunLog, TaskLog
from keima.pipeline.cluster.stopping import delete_trainjobs, stop_arms
from keima.pipeline.cluster.submission import Submission
from keima.pipeline.tracking.outbox import Status

EXIT_TASK = "close"

_LAST_LINES = 20


@dataclass(frozen=True)
class _Ending:
    status: Status
    summary: str
    """A sentence that lacks only its subject, the run's name, such as `was cancelled.`"""
    culprit: TaskLog | None = None
    may_resume: bool = False


def exit_task(tracking_uri: str, earlier_tries: str, retries: int) -> None:
    """Resume or close the run.

    `earlier_tries` has the ids of the runs that this one resumes, separated by spaces. There can be
    `retries` of them in a row that finish no stage.
    """
    use_tracking_server(tracking_uri)
    kube, submission = Kube.in_pod(), Submission.current()
    api, log = KfpApi.in_pod(kube), RunLog(kube, submission.id)
    text, workflow = patiently(log.text), patiently(lambda: _workflow(kube))
    ending = _find_ending(submission, workflow, log)
    tries = [*([] if _has_advanced(submission) else earlier_tries.split()), submission.id]
    if ending.may_resume and len(tries) <= retries:
        with _warning_on_failure("The run could not be resumed."):
            resumed = patiently(lambda: _resume(api, api.run(submission.id), tries))
            note(f"{resumed.name} {ending.summary} It resumes as the KFP run {resumed.id}.")
            return

    all_tries = [*earlier_tries.split(), submission.id]
    name = KfpIdentity.of_this_task("").name or submission.id
    line = f"{name} {ending.summary}"
    if ending.status != "FINISHED":
        with _warning_on_failure("Its TrainJob may still be running."):
            patiently(lambda: delete_trainjobs(kube, all_tries))
        with _warning_on_failure("Some of its runs may still be going."):
            patiently(lambda: stop_arms(api, name))
    with _warning_on_failure("Its runs in MLflow were not closed."):
        close = partial(_close_in_mlflow, all_tries, ending.status, line, text, log)
        # The server's address may simply be wrong, unless the first task has reached it.
        patiently(close, KeimaError if submission.has_context() else TransientError)
        _close_abandoned_runs(api)
    _post(line)
    if ending.culprit and ending.culprit.lines:
        note(f"The log of {ending.culprit.title} ends with:")
        for each in ending.culprit.lines[-_LAST_LINES:]:
            note(f"  | {each}")
    note(line)


def _find_ending(submission: Submission, workflow: Manifest, log: RunLog) -> _Ending:
    try:
        if result := submission.result():
            return _Ending("FINISHED", result)
    except KeimaError as error:  # the volume cannot be used
        return _Ending("FAILED", f"failed. {error}")
    tasks = [task for task in log.tasks if task.kind != EXIT_TASK]
    spec = workflow.get("spec", {})
    if spec.get("activeDeadlineSeconds") == 0 or spec.get("shutdown"):  # as KFP and Argo cancel
        place = f" during {tasks[-1].title}" if tasks else ""
        return _Ending("KILLED", f"was cancelled{place}.")
    for task in tasks:
        if cause := task.lasting_failure:
            return _Ending("FAILED", f"failed in {task.title}. {cause}", task)
    succeeded = {task.title for task in tasks if task.status == 0}
    for task in reversed(tasks):
        if task.title not in succeeded:
            cause = task.pod["status"].get("message") or "Its pod was lost, or it crashed."
            return _Ending("FAILED", f"stopped in {task.title}. {cause}", task, may_resume=True)
    cause = "A pod was deleted, or one of KFP's own has failed."
    return _Ending("FAILED", f"stopped. {cause}", may_resume=True)


def _workflow(kube: Kube) -> Manifest:
    """Return the Argo workflow that owns this task's pod."""
    owners = kube.own_pod().get("metadata", {}).get("ownerReferences", [])
    return (owners and kube.get("workflows", owners[0]["name"])) or {}


def _has_advanced(submission: Submission) -> bool:
    """Return whether a stage has been finished since the run began."""
    try:
        context = submission.context()
    except KeimaError:
        return False
    return context.count_outputs() > context.outputs_at_start


def _resume(api: KfpApi, run: KfpRun, tries: list[str]) -> KfpRun:
    # This task may itself be a retry.
    return api.successor(run) or api.repeat(run, " ".join(tries))


def _close_in_mlflow(tries: list[str], status: Status, line: str, text: str, log: RunLog) -> None:
    from keima.pipeline.tracking.client import deliver  # MLflow is slow to import
    from keima.pipeline.tracking.kfp_runs import close_run
    from keima.pipeline.tracking.outbox import Outbox

    # A write that was still queued could otherwise reopen a run.
    with _warning_on_failure("They stay queued."):
        Outbox(volume()).empty(deliver)
    workers = [task.pod for task in log.tasks if task.kind not in ("plan", EXIT_TASK)]
    close_run(tries, status, line, f"{text}{line}\n", _images(workers))


def _close_abandoned_runs(api: KfpApi) -> None:
    """Close the MLflow runs of other KFP runs that were terminated or deleted with no exit task."""
    from keima.pipeline.tracking.kfp_runs import close_run, open_runs

    for kfp_id, name in open_runs().items():
        # Another cluster may log to the same MLflow server.
        folders = (f"{prefix}submissions/{kfp_id}" for prefix in ("", "*/"))
        is_ours = any(any(volume_root().glob(folder)) for folder in folders)
        if is_ours and all(run.has_ended for run in api.runs(name)):
            line = f"{name} was terminated or deleted in KFP."
            close_run([kfp_id], "KILLED", line, f"{line}\n", [])


def _images(pods: list[Manifest]) -> list[str]:
    """Return the digests of the images that some tasks' pods have run."""
    containers = (each for pod in pods for each in pod["status"].get("containerStatuses", []))
    return sorted({c["imageID"] for c in containers if c["name"] == "main" and c.get("imageID")})


def _post(line: str) -> None:
    if address := webhook_address():
        try:
            requests.post(address, json={"text": line}, timeout=30).raise_for_status()
        except requests.RequestException as error:  # its message has the secret address
            warn(f"The webhook did not take the result ({type(error).__name__}).")


@contextmanager
def _warning_on_failure(consequence: str) -> Iterator[None]:
    """Turn an error into a warning, so that one failed step does not prevent the later ones."""
    try:
        yield
    except KeimaError as error:
        warn(f"{error} {consequence}")
