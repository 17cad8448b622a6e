"""The TrainJob of Kubeflow Trainer v2 that runs a stage on several nodes."""

import os

from keima.base.errors import KeimaError
from keima.base.files import digest
from keima.pipeline.cluster.context import RunContext
from keima.pipeline.cluster.kube import RUN_SETUP, TRAINER, Kube, Manifest
from keima.pipeline.workspace.torchrun import ranks_per_pod
from keima.stages.config.cluster import GPU, Cluster, Pod
from keima.stages.recipe import Recipe
from keima.stages.table import Stage

RUNTIME = "keima"


def describe(context: RunContext, recipe: Recipe, stage: Stage) -> Manifest:
    """Return the Kubernetes manifest of the Kubeflow TrainJob that runs a stage on several nodes.

    The job's name includes a hash of its spec, so that the task that launches it finds the same job
    again after a restart.
    """
    pod = recipe.cluster.pod(stage.kind)
    requests = {"cpu": str(pod.cpus), "memory": f"{pod.memory_gb}Gi"}
    requests |= {GPU: str(pod.gpus)} if pod.gpus else {}
    tracking = ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME")
    spec = {
        "runtimeRef": {
            "apiGroup": TRAINER.partition("/")[0],
            "kind": "TrainingRuntime",
            "name": RUNTIME,
        },
        "runtimePatches": [_placement(recipe.cluster, pod)],
        "trainer": {
            "image": context.gpu_image if pod.gpus else context.image,
            # torchrun takes its nodes and ranks from the PET_ variables that Trainer sets.
            "command": [
                *("torchrun", "--module", "keima"),
                *context.stage_arguments(recipe, stage, pod),
                *("--heartbeat", str(context.heartbeat(stage.name))),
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
        "apiVersion": TRAINER,
        "kind": "TrainJob",
        "metadata": {
            "name": f"keima-{stage.name}-{digest([spec, context.workspace_id])[:10]}",
            "labels": {"app.kubernetes.io/part-of": "keima"},
        },
        "spec": spec,
    }


def check_runtime(kube: Kube) -> None:
    if not kube.serves(TRAINER):
        raise KeimaError(
            "The cluster has no Kubeflow Trainer v2. Install it, or train on one node."
        )
    if kube.get("trainingruntimes", RUNTIME) is None:
        raise KeimaError(
            f"The namespace {kube.namespace} has no TrainingRuntime `{RUNTIME}`. {RUN_SETUP}."
        )


def dry_run(job: Manifest) -> None:
    """Have the Kubernetes API server validate a TrainJob's manifest, without creating the job."""
    kube = Kube.in_pod()
    check_runtime(kube)  # first, since the error of Trainer's webhook suggests no fix
    kube.create("trainjobs", job, dry_run=True)


def _placement(cluster: Cluster, pod: Pod) -> Manifest:
    """Return the entry of a TrainJob's `runtimePatches` that says where its pods may run.

    It sets their node selector and tolerations, and the secrets for pulling their image.
    """
    nodes = cluster.placement(pod)
    settings = {
        "nodeSelector": nodes.labels(),
        "tolerations": nodes.toleration_specs(),
        "imagePullSecrets": [{"name": name} for name in cluster.image_pull_secrets],
    }
    template = {"spec": {key: value for key, value in settings.items() if value}}
    jobs = [{"name": "node", "template": {"spec": {"template": template}}}]
    return {
        "manager": "keima/launcher",
        "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": jobs}}},
    }
