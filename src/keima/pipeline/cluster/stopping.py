"""Cancelling a run in Kubeflow Pipelines, and releasing what a run that has stopped still holds.

A cancelled run cannot be left to its exit task, which KFP 2.17 loses if its pod is slow to start.
"""

import time

from keima.base.errors import KeimaError
from keima.pipeline.cluster.kfp_api import KfpApi, KfpRun
from keima.pipeline.cluster.kube import Kube
from keima.pipeline.cluster.submission import RUN_LABEL

_POLL_SECONDS, _STOP_SECONDS = 2, 600


def arm_description(sweep: str, details: str = "") -> str:
    """Return the description of a run that a sweep starts, by which the sweep finds it again."""
    return f"Part of {sweep}: {details}"


def stop(api: KfpApi, run: KfpRun) -> list[KfpRun]:
    """Cancel a run and the runs of its sweep, wait until they have ended, and return them."""
    api.terminate(run)
    _wait_for_end(api, run)  # until then, a sweep may start more runs
    arms = stop_arms(api, run.name)
    for arm in arms:
        _wait_for_end(api, arm)
    return [run, *arms]


def stop_arms(api: KfpApi, sweep: str) -> list[KfpRun]:
    """Cancel the runs that a sweep has started, and return those that had not ended."""
    own = arm_description(sweep)
    arms = [r for r in api.runs() if r.fields.get("description", "").startswith(own)]
    going = [arm for arm in arms if not arm.has_ended]
    for arm in going:
        api.terminate(arm)
    return going


def delete_trainjobs(kube: Kube, run_ids: list[str]) -> None:
    """Delete the TrainJobs that the launchers of some KFP runs have left behind."""
    workflows = kube.find("workflows", labelSelector=f"{RUN_LABEL} in ({','.join(run_ids)})")
    own = {workflow["metadata"]["uid"] for workflow in workflows}
    for job in kube.find("trainjobs"):
        if any(owner["uid"] in own for owner in job["metadata"].get("ownerReferences", [])):
            kube.delete("trainjobs", job["metadata"]["name"])


def _wait_for_end(api: KfpApi, run: KfpRun) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    while not api.run(run.id).has_ended:
        if time.monotonic() > deadline:
            raise KeimaError(f"{run.name} has not stopped yet. Cancel it again later.")
        time.sleep(_POLL_SECONDS)
