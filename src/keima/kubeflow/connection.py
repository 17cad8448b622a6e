"""Finding Kubernetes, Kubeflow Pipelines and MLflow through one of kubectl's contexts."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Self

from keima.base.errors import KeimaError
from keima.base.files import write_text
from keima.base.urls import refuse_login
from keima.kubeflow.kubectl import MLFLOW, Kubectl, Tunnel
from keima.models.registry.store import cluster_file
from keima.pipeline.cluster.kfp_api import KFP_NAMESPACE, KfpApi, KfpRun
from keima.pipeline.cluster.kube import ForbiddenError, Kube, Manifest, NoContextError
from keima.pipeline.cluster.submission import IMAGE, KFP_ADDRESS, TRACKING_URI

KFP_SERVER = "ml-pipeline"


class Connection(ExitStack):
    """The servers of one cluster. Leaving the `with` block closes the ports that lead to them."""

    def __init__(
        self,
        context: str | None = None,
        namespace: str | None = None,
        host: str | None = None,
        token: str | None = None,
    ) -> None:
        """Prepare to connect. `host` is KFP's URL, for users who do not reach it by kubectl."""
        super().__init__()
        self._host = host and refuse_login(host).rstrip("/")
        self._namespace, self._token = namespace, token
        self.kubectl = Kubectl(context, namespace or KFP_NAMESPACE)

    @classmethod
    def remembered(cls) -> Self:
        """Return the cluster on which Keima last worked, or else that of the current context."""
        file = cluster_file()
        return cls(**json.loads(file.read_bytes())) if file.exists() else cls()

    def remember(self) -> None:
        """Make this the cluster in which `keima pull` looks for a run."""
        with suppress(KeimaError, OSError):  # there may be no kubectl, or no home to write to
            context = self.kubectl.context or self.kubectl.run("config", "current-context").strip()
            content = {"context": context, "namespace": self.kubectl.namespace}
            write_text(cluster_file(), json.dumps(content))

    @cached_property
    def kube(self) -> Kube:
        return Kube.of_context(self.kubectl.context, self.kubectl.namespace)

    @cached_property
    def optional_kube(self) -> Kube | None:
        """The client of Kubernetes, or None if only KFP's own address is known."""
        try:
            return self.kube
        except NoContextError:
            if not self._host or self.kubectl.context:
                raise
            return None

    @cached_property
    def kfp(self) -> KfpApi:
        if host := self._host:
            return KfpApi(lambda: host, self._namespace, self._token, self.optional_kube)
        tunnel = self.tunnel(KFP_SERVER, 8888, self.kfp_namespace())
        return KfpApi(tunnel.address, self._namespace, self._token, self.kube)

    @property
    def kfp_address(self) -> str:
        """The address at which a browser opens KFP's pages."""
        return self._host or KFP_ADDRESS

    def kfp_namespace(self) -> str:
        """Return the namespace in which Kubeflow Pipelines is installed."""
        return str(kfp_deployment(self.kube)["metadata"]["namespace"])

    def tunnel(self, service: str, port: int, namespace: str = "", local_port: int = 0) -> Tunnel:
        kubectl = Kubectl(self.kubectl.context, namespace or self.kubectl.namespace)
        self.callback((tunnel := Tunnel(kubectl, service, port, local_port)).close)
        return tunnel

    def installed_image(self) -> str:
        """Return the image that `keima cluster setup` was given, or the default image."""
        with suppress(KeimaError if self._host else ForbiddenError):
            if self.optional_kube and (server := self.kube.get("deployments", MLFLOW)):
                return image_of(server)
        return IMAGE

    @contextmanager
    def using_mlflow(self, tracking_uri: str = TRACKING_URI) -> Iterator[None]:
        """Use the MLflow server that the cluster's pods know as `tracking_uri`, in the block."""
        if tracking_uri == TRACKING_URI:
            tracking_uri = self.tunnel(MLFLOW, 5000).address()
        previous = dict(os.environ)
        os.environ["MLFLOW_TRACKING_URI"] = tracking_uri
        os.environ.pop("MLFLOW_EXPERIMENT_NAME", None)  # the pods use the default experiment
        try:
            yield
        finally:
            del os.environ["MLFLOW_TRACKING_URI"]
            os.environ.update(previous)

    def find_run(self, name: str) -> KfpRun:
        """Return the latest run that has a name, or the run that has an id."""
        return next(iter(self.kfp.runs(name)), None) or self.kfp.run(name)


def kfp_deployment(kube: Kube) -> Manifest:
    """Return the deployment of KFP's API server, from the run's own namespace or from KFP's."""
    for namespace in (kube.namespace, KFP_NAMESPACE):
        if server := kube.in_namespace(namespace).get("deployments", KFP_SERVER):
            return server
    raise KeimaError(
        f"The namespace {KFP_NAMESPACE} has no deployment {KFP_SERVER}. "
        "Install Kubeflow Pipelines, or name it with --host."
    )


def image_of(deployment: Manifest) -> str:
    return str(deployment["spec"]["template"]["spec"]["containers"][0]["image"])
