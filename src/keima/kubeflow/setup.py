"""Installing what Keima's runs need on a cluster: an account, a volume, MLflow and PostgreSQL.

The manifests are those of `pipelines/manifests`, with the edits that a user would otherwise make by
hand. Whatever the cluster already has is kept, unless an option changes it.
"""

import secrets
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.kubeflow.connection import KFP_SERVER, image_of, kfp_deployment
from keima.kubeflow.kubectl import MLFLOW, Kubectl
from keima.pipeline.cluster.context import CLAIM, MOUNT
from keima.pipeline.cluster.credentials import S3_SECRET
from keima.pipeline.cluster.kfp_api import Version
from keima.pipeline.cluster.kube import SERVICE_ACCOUNT, TRAINER, Kube, Manifest
from keima.pipeline.cluster.pods import reasons_to_wait
from keima.stages.config.cluster import Cluster

MANIFESTS = Path(__file__).parent / "pipelines/manifests"
POSTGRES = "keima-postgres"
LOCAL_IMAGE = "keima-cpu:local"
"""The image that `make local-image` builds. Kubernetes would try to download a `latest` tag."""

_DESTINATION = "MLFLOW_ARTIFACTS_DESTINATION"
_ALLOWED_ACCOUNTS = "ALLOWEDSERVICEACCOUNTS"
_LIMITS_ACCOUNTS = Version(2, 18)
_START_MINUTES = 15
_PLACEMENT: Manifest = {"nodeSelector": {}, "tolerations": [], "imagePullSecrets": []}


@dataclass(frozen=True)
class Choices:
    """The options of `keima cluster setup`. None keeps what the cluster has, or the default."""

    image: str | None = None
    storage_class: str | None = None
    size: str | None = None
    bucket: str | None = None
    pods: Cluster | None = None


def manifests(kubectl: Kubectl, kube: Kube | None, choices: Choices) -> str:
    """Return the manifests for a cluster as YAML, without any secret.

    With no `kube` to ask, they are for a cluster of several nodes that has Kubeflow Trainer.
    """
    server = kube.get("deployments", MLFLOW) if kube else None
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(MANIFESTS, Path(scratch, "manifests")))

        def edit(name: str, change: Callable[[Any], None]) -> None:
            documents = list(yaml.safe_load_all((folder / name).read_bytes()))
            change(documents[-1])
            (folder / name).write_text(yaml.safe_dump_all(documents), encoding="utf-8")

        def edit_kustomization(content: Manifest) -> None:
            content["namespace"] = kubectl.namespace
            del content["images"]
            destination = _artifact_destination(kube, server, choices.bucket)
            content["configMapGenerator"][0]["literals"] = [f"{_DESTINATION}={destination}"]
            if not kube or kube.serves(TRAINER):
                content["resources"].append("trainer")

        def edit_server(deployment: Manifest) -> None:
            image = choices.image or (image_of(server) if server else LOCAL_IMAGE)
            deployment["spec"]["template"]["spec"]["containers"][0]["image"] = image

        def edit_placement(patches: list[Manifest]) -> None:
            values = _placement(server, choices.pods)
            for patch in patches:
                patch["value"] = values[patch["path"].rpartition("/")[2]]

        edit("kustomization.yaml", edit_kustomization)
        edit("mlflow.yaml", edit_server)
        edit("placement.yaml", edit_placement)
        edit("volume.yaml", lambda claim: claim["spec"].update(_claim(kube, choices)))
        if kube and not kube.get("roles", "pipeline-runner"):  # as in a multi-user install
            role = {"kind": "ClusterRole", "name": "kubeflow-edit"}
            edit("account.yaml", lambda binding: binding["roleRef"].update(role))
        return kubectl.run("kustomize", str(folder))


def install(kubectl: Kubectl, kube: Kube, choices: Choices) -> None:
    """Apply the manifests, and wait until MLflow is ready."""
    backend, text = kfp_deployment(kube), manifests(kubectl, kube, choices)
    if choices.bucket and not kube.get("secrets", S3_SECRET):
        note(f"There is no secret `{S3_SECRET}`, so the pods' own account must reach the bucket.")
    _create_password(kube)
    for line in kubectl.run("apply", "--filename=-", given=text).splitlines():
        note(line)
    _allow_account(kubectl, backend)
    _wait_for_mlflow(kubectl, kube)


def _wait_for_mlflow(kubectl: Kubectl, kube: Kube) -> None:
    note("Waiting for MLflow to start.")
    deadline, reported = time.monotonic() + 60 * _START_MINUTES, set[str]()
    while time.monotonic() < deadline:
        with suppress(KeimaError):
            kubectl.run("rollout", "status", f"deployment/{MLFLOW}", "--timeout=10s")
            return
        for pod in kube.find("pods", labelSelector=f"app in ({MLFLOW},{POSTGRES})"):
            for reason in set(reasons_to_wait(pod)) - reported:
                reported.add(reason)
                note(f"  {pod['metadata']['name']} is waiting. {reason}")
        time.sleep(1)
    raise KeimaError(
        f"MLflow has not started in {_START_MINUTES} minutes. Check its image and its volume with "
        f"`kubectl --namespace {kube.namespace} describe pod --selector app={MLFLOW}`."
    )


def _claim(kube: Kube | None, choices: Choices) -> Manifest:
    """Return the fields of the volume claim. Only its size can change once it exists."""
    spec: Manifest = {}
    if kube and (claim := kube.get("persistentvolumeclaims", CLAIM)):
        fixed = ("accessModes", "storageClassName", "resources", "volumeName", "selector")
        spec = {key: claim["spec"][key] for key in fixed if key in claim["spec"]}
        if choices.storage_class not in (None, spec.get("storageClassName")):
            raise KeimaError(f"The claim `{CLAIM}` has another storage class, which cannot change.")
    elif kube and not choices.storage_class and len(kube.in_namespace("").find("nodes")) == 1:
        # The default storage of kind and k3s has no ReadWriteMany, and one node needs none.
        spec["accessModes"] = ["ReadWriteOnce"]
    if choices.storage_class:
        spec["storageClassName"] = choices.storage_class
    if choices.size:
        spec["resources"] = {"requests": {"storage": choices.size}}
    return spec


def _artifact_destination(kube: Kube | None, server: Manifest | None, bucket: str | None) -> str:
    """Return where MLflow keeps its artifacts. It cannot change, or the old ones would be lost."""
    wanted = f"s3://{bucket.removeprefix('s3://').strip('/')}/mlflow" if bucket else ""
    if not (kube and server):
        return wanted or f"{MOUNT}/mlflow"
    sources = server["spec"]["template"]["spec"]["containers"][0]["envFrom"]
    name = next(each["configMapRef"]["name"] for each in sources if "configMapRef" in each)
    held = str((kube.get("configmaps", name) or {})["data"][_DESTINATION])
    if wanted not in ("", held):
        raise KeimaError(f"MLflow's artifacts are in {held}, and would be lost. Omit --bucket.")
    return held


def _placement(server: Manifest | None, pods: Cluster | None) -> Manifest:
    """Return the fields that say on which nodes MLflow and PostgreSQL run."""
    if pods:
        return {
            "nodeSelector": pods.cpu_nodes.labels(),
            "tolerations": pods.cpu_nodes.toleration_specs(),
            "imagePullSecrets": [{"name": name} for name in pods.image_pull_secrets],
        }
    held = server["spec"]["template"]["spec"] if server else {}
    return {key: held.get(key, empty) for key, empty in _PLACEMENT.items()}


def _create_password(kube: Kube) -> None:
    if kube.get("secrets", POSTGRES):
        return
    if kube.get("persistentvolumeclaims", f"data-{POSTGRES}-0"):
        raise KeimaError(f"The secret `{POSTGRES}` of MLflow's database is gone. Restore it.")
    password = {"password": secrets.token_hex(16)}
    kube.create("secrets", {"metadata": {"name": POSTGRES}, "stringData": password})


def _allow_account(kubectl: Kubectl, backend: Manifest) -> None:
    """Add Keima's service account to the list of those that KFP may run pipelines as."""
    version = deployed_version(backend)
    variables = backend["spec"]["template"]["spec"]["containers"][0].get("env", [])
    own: Manifest = next((each for each in variables if each["name"] == _ALLOWED_ACCOUNTS), {})
    names = [name.strip() for name in own.get("value", "").split(",") if name.strip()]
    if SERVICE_ACCOUNT in names or (version and version < _LIMITS_ACCOUNTS):
        return
    if "valueFrom" in own:
        note(f"Add {SERVICE_ACCOUNT} to the {_ALLOWED_ACCOUNTS} of {KFP_SERVER}, if it lacks it.")
        return
    there = Kubectl(kubectl.context, backend["metadata"]["namespace"])
    setting = f"{_ALLOWED_ACCOUNTS}={','.join([*names, SERVICE_ACCOUNT])}"
    note(there.run("set", "env", f"deployment/{KFP_SERVER}", setting).strip())


def deployed_version(backend: Manifest) -> Version | None:
    """Return the version of Kubeflow Pipelines, from the image of its API server's deployment."""
    return Version.parse(image_of(backend).partition("@")[0].rpartition(":")[2])
