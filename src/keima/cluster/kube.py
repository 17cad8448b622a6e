"""The few calls that a task makes to the Kubernetes API, with errors that name their remedy."""

import json
import os
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from kubernetes import client, config
from urllib3.exceptions import HTTPError

from keima.base.errors import KeimaError

GROUP, VERSION = "trainer.kubeflow.org", "v1alpha1"
_TIMEOUT_SECONDS = 30

Manifest = dict[str, Any]


class UnreachableError(KeimaError):
    """It may pass."""


class Kube:
    """The namespace of this pod, which the pipeline names in KEIMA_NAMESPACE and KEIMA_POD."""

    def __init__(self) -> None:
        self._settings = client.Configuration()
        self._settings.retries = 1
        try:
            self.namespace = os.environ["KEIMA_NAMESPACE"]
            if file := os.environ.get("KUBECONFIG"):
                config.load_kube_config(file, client_configuration=self._settings)
            else:
                config.load_incluster_config(self._settings)
        except (KeyError, config.ConfigException):
            raise KeimaError("Only a cluster can train on several nodes. Set nodes to 1.") from None
        api = client.ApiClient(self._settings)
        self._custom, self._core = client.CustomObjectsApi(api), client.CoreV1Api(api)

    def get(self, plural: str, name: str) -> Manifest | None:
        call = self._custom.get_namespaced_custom_object
        return self._call(f"read {plural}", call, GROUP, VERSION, self.namespace, plural, name)

    def create_job(self, job: Manifest, dry_run: bool = False) -> None:
        # Without strict validation, the server drops a field that it does not know.
        options = {"field_validation": "Strict", **({"dry_run": "All"} if dry_run else {})}
        call = self._custom.create_namespaced_custom_object
        place = (GROUP, VERSION, self.namespace, "trainjobs")
        if self._call("create trainjobs", call, *place, job, **options) is None:
            raise KeimaError(
                "The cluster has no Kubeflow Trainer v2. Install it, or train on one node."
            )

    def delete_job(self, name: str) -> None:
        """The job stays visible until its pods are gone, so that no successor overlaps them."""
        call = self._custom.delete_namespaced_custom_object
        place = (GROUP, VERSION, self.namespace, "trainjobs", name)
        self._call("delete trainjobs", call, *place, propagation_policy="Foreground")

    def pods_of(self, job: str) -> list[Manifest]:
        selector = f"jobset.sigs.k8s.io/jobset-name={job}"
        call = self._core.list_namespaced_pod
        found = self._call("list pods", call, self.namespace, label_selector=selector)
        return found["items"] if found else []

    def own_pod(self) -> Manifest:
        call, name = self._core.read_namespaced_pod, os.environ.get("KEIMA_POD")
        return (name and self._call("read pods", call, name, self.namespace)) or {}

    def _call(
        self, action: str, call: Callable[..., Any], *arguments: Any, **options: Any
    ) -> Manifest | None:
        """None if there is no such thing."""
        unreachable = f"Cannot reach the Kubernetes API at {self._settings.host}"
        try:
            reply = call(
                *arguments, _preload_content=False, _request_timeout=_TIMEOUT_SECONDS, **options
            )
            return dict(json.loads(reply.data))
        except HTTPError:
            raise UnreachableError(f"{unreachable}. Check the network.") from None
        except client.ApiException as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            if error.status == HTTPStatus.TOO_MANY_REQUESTS or not 400 <= error.status < 500:
                raise UnreachableError(f"{unreachable}: {_message(error)}") from None
            remedy = ""
            if error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                remedy = " Apply pipelines/manifests, and run as the service account `keima`."
            raise KeimaError(
                f"Kubernetes refused to {action}: {_message(error)}.{remedy}"
            ) from None


def _message(error: Any) -> str:
    try:
        return " ".join(json.loads(error.body)["message"].split())
    except (ValueError, TypeError, KeyError):
        return str(error.reason)
