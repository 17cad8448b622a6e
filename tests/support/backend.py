"""A real Kubeflow backend, used through `keima cluster` as a user would."""

import json
import re
import subprocess
import time
import uuid
from contextlib import contextmanager

from keima.kubeflow.connection import Connection
from keima.kubeflow.kubectl import MLFLOW
from keima.models.registry import tags
from keima.models.registry.connection import open_experiment
from keima.pipeline.cluster.run_log import task_of
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table
from support.commands import run, started

LONGEST = 3 * 3600
STAGES = [stage.name.replace("-", "_") for stage in stage_table(load_recipe("smoke"))]
SMALL_PODS = [f"--set=cluster.{stage}={{cpus: 1, memory_gb: 1}}" for stage in STAGES]
"""Options with which two stages can run at once on a cluster of four cores and 8 GB."""


def eventually(condition, seconds=1800):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(2)
    return found


class Backend:
    """One test's share of a cluster. Everything that the test makes has `name` in its own name."""

    def __init__(self, context, namespace, folder):
        self.name, self.folder = f"test-{uuid.uuid4().hex[:8]}", folder
        self.cluster = Connection(context, namespace)
        self.where = [f"--context={context}", f"--namespace={namespace}"]

    def keima(self, *arguments, status=0):
        return run("keima", "cluster", *arguments, *self.where, status=status, seconds=LONGEST)

    def options(self, recipe="smoke", part=""):
        """Options for a run that shares no work with other tests, nor with other parts of this."""
        own = [f"name={self.name}{part}", f"cluster.folder={self.name}{part}", "project=null"]
        return [f"--recipe={recipe}", *(f"--set={each}" for each in own)]

    def submit(self, *options):
        """Start a run, and return it."""
        printed = self.keima("submit", *options, f"--experiment={self.name}").stdout
        return self.cluster.kfp.run(re.search(r"runs/details/(\S+)", printed)[1])

    def wait(self, kfp_run, status=0):
        """Follow a run to its end, and return the progress that was printed."""
        return self.keima("status", kfp_run.id, "--wait", status=status).stderr

    @contextmanager
    def in_background(self, *arguments):
        """Run a command, and yield it with a function that reads what it has printed so far."""
        file = self.folder / f"{uuid.uuid4().hex}.log"
        command = ("keima", "cluster", *arguments, *self.where)
        with file.open("w") as log, started(*command, stdout=log, stderr=subprocess.STDOUT) as own:
            yield own, file.read_text

    def kubectl(self, *arguments):
        return self.cluster.kubectl.run(*arguments)

    def runs(self):
        """The test's runs in KFP, with the oldest first."""
        return self.cluster.kfp.runs(experiment_id=self.cluster.kfp.experiment(self.name))[::-1]

    def latest(self, kfp_run):
        return self.cluster.find_run(kfp_run.name)

    def task_pods(self, kfp_run, task=None, phase=None):
        pods = self.cluster.kube.find("pods", labelSelector=f"pipeline/runid={kfp_run.id}")
        pods.sort(key=lambda pod: pod["metadata"]["creationTimestamp"])
        return [
            pod
            for pod in pods
            if task_of(pod) and task in (None, task_of(pod)) and _is_in(pod, phase)
        ]

    def trainjobs(self):
        return [j for j in self.cluster.kube.find("trainjobs") if self.name in json.dumps(j)]

    def ranks(self, phase=None):
        pods = self.cluster.kube.find("pods", labelSelector="jobset.sigs.k8s.io/jobset-name")
        return [pod for pod in pods if self.name in json.dumps(pod) and _is_in(pod, phase)]

    def on_volume(self, script):
        """Run a shell script at the root of the volume."""
        return self.kubectl(
            "exec", f"deployment/{MLFLOW}", "--", "sh", "-c", f"cd /keima; {script}"
        )

    @contextmanager
    def mlflow(self):
        """Yield MLflow's client, and a function that returns the runs that match a query."""
        with self.cluster.using_mlflow():
            client, experiment = open_experiment()
            yield client, lambda query: client.search_runs([experiment], query)

    def tracked(self, kfp_run):
        """A run's parent run in MLflow, and the runs of its stages by name."""
        with self.mlflow() as (_, search):
            (parent,) = search(f"run_name = '{kfp_run.name}'")
            stages = search(f"tags.`{tags.PARENT}` = '{parent.info.run_id}'")
        return parent, {each.info.run_name: each for each in stages}

    def remove_what_was_made(self):
        api = self.cluster.kfp
        experiment = api.experiment(self.name)
        schedules = [each for each in api.schedules() if each["experiment_id"] == experiment]
        for schedule in schedules:
            api.unschedule(schedule)

        def cancel_runs():
            going = [each for each in self.runs() if not each.has_ended]
            for each in going:
                api.terminate(each)
            return not going

        eventually(cancel_runs)
        runs = self.runs()
        self._remove_from_mlflow(runs)
        for each in runs:
            api.delete(f"runs/{each.id}")
        for schedule in schedules:
            api.delete(f"recurringruns/{schedule['recurring_run_id']}")
        for version in {
            tuple(sorted(r.fields["pipeline_version_reference"].items())) for r in runs
        }:
            api.delete(
                "pipelines/{pipeline_id}/versions/{pipeline_version_id}".format(**dict(version))
            )
        api.delete(f"experiments/{experiment}")
        self.on_volume(f"rm -rf {self.name}*")

    def _remove_from_mlflow(self, runs):
        with self.mlflow() as (client, search):
            for model in client.search_registered_models(f"name = '{self.name}'"):
                client.delete_registered_model(model.name)
            for name in {each.name for each in runs}:
                for parent in search(f"tags.`{tags.name_tag(name)}` != ''"):
                    for each in [*search(f"tags.`{tags.PARENT}` = '{parent.info.run_id}'"), parent]:
                        if tags.PIPELINE not in each.data.tags or each is parent:
                            client.delete_run(each.info.run_id)


def _is_in(pod, phase):
    return phase in (None, pod["status"]["phase"]) and "deletionTimestamp" not in pod["metadata"]
