"""A small client of the Kubernetes API, whose errors suggest a fix."""

import json
import logging
import os
from http import HTTPStatus
from typing import Any, Self

from kubernetes import client, config
from urllib3.exceptions import HTTPError

from keima.base.errors import KeimaError
from keima.pipeline.cluster.retries import TransientError

SERVICE_ACCOUNT = "keima"
RUN_SETUP = "Run `keima cluster setup`"
TRAINER = "trainer.kubeflow.org/v1alpha1"
_APIS = {
    "trainjobs": f"apis/{TRAINER}",
    "trainingruntimes": f"apis/{TRAINER}",
    "workflows": "apis/argoproj.io/v1alpha1",
    "roles": "apis/rbac.authorization.k8s.io/v1",
    "deployments": "apis/apps/v1",
    "localsubjectaccessreviews": "apis/authorization.k8s.io/v1",
}
_TIMEOUT_SECONDS = 30

Manifest = dict[str, Any]


class UnreachableError(TransientError):
    """The API server of Kubernetes or of Kubeflow Pipelines did not answer. A retry may succeed."""


class ForbiddenError(KeimaError):
    """The Kubernetes account lacks the permission for a request."""


class NoContextError(KeimaError):
    """kubectl is not configured."""


class Kube:
    """A Kubernetes client for one namespace.

    Its methods take a kind of resource in the plural, such as `pods`, as a Kubernetes Role does.
    """

    def __init__(self, settings: Any, namespace: str, remedy: str) -> None:
        """Create a client. `remedy` is advice that is appended to each permission error."""
        settings.retries = 1
        logging.getLogger("urllib3").setLevel(logging.ERROR)
        self.host, self.namespace, self._remedy = settings.host, namespace, remedy
        self._api = client.ApiClient(settings)

    @classmethod
    def in_pod(cls) -> Self:
        """Return a client that uses the pod's service account.

        The namespace comes from KEIMA_NAMESPACE, which the pipeline sets.
        """
        settings = client.Configuration()
        try:
            namespace = os.environ["KEIMA_NAMESPACE"]
            if file := os.environ.get("KUBECONFIG"):
                config.load_kube_config(file, client_configuration=settings)
            else:
                config.load_incluster_config(settings)
        except (KeyError, config.ConfigException):
            raise KeimaError("Only a cluster can train on several nodes. Set nodes to 1.") from None
        remedy = f"{RUN_SETUP}, and run as the service account `{SERVICE_ACCOUNT}`."
        return cls(settings, namespace, remedy)

    @classmethod
    def of_context(cls, context: str | None, namespace: str) -> Self:
        """Return a client for one of kubectl's contexts, which by default is the current one."""
        settings = client.Configuration()
        try:
            config.load_kube_config(os.environ.get("KUBECONFIG"), context, settings)
        except config.ConfigException:
            missing = f"context {context!r}" if context else "current context"
            raise NoContextError(f"kubectl has no {missing}. Set KUBECONFIG.") from None
        return cls(settings, namespace, "Log in, or ask the cluster's administrator.")

    def own_pod(self) -> Manifest:
        """Return the pod of this task, or an empty manifest outside a cluster."""
        name = os.environ.get("KEIMA_POD")
        return (name and self.get("pods", name)) or {}

    def token(self, account: str, audience: str) -> str:
        """Return a short-lived token with which `audience` accepts a service account."""
        request = {"spec": {"audiences": [audience]}}
        return str(self.create(f"serviceaccounts/{account}/token", request)["status"]["token"])

    def in_namespace(self, namespace: str) -> Self:
        """Return a client for another namespace.

        The empty string selects cluster-wide resources and all namespaces.
        """
        return type(self)(self._api.configuration, namespace, self._remedy)

    def serves(self, api: str) -> bool:
        return self._request("GET", f"apis/{api}", f"read {api}") is not None

    def get(self, kind: str, name: str) -> Manifest | None:
        return _parsed(self._request("GET", self._path(kind, name), f"read {kind}"))

    def find(self, kind: str, **query: str) -> list[Manifest]:
        found = _parsed(self._request("GET", self._path(kind), f"list {kind}", query))
        return found["items"] if found else []

    def create(self, kind: str, manifest: Manifest, dry_run: bool = False) -> Manifest:
        # Without strict validation, the server drops a field that it does not know.
        query = {"fieldValidation": "Strict", **({"dryRun": "All"} if dry_run else {})}
        made = _parsed(self._request("POST", self._path(kind), f"create {kind}", query, manifest))
        if made is None:
            raise KeimaError(f"The cluster has no {kind}, or no namespace {self.namespace}.")
        return made

    def patch(self, kind: str, name: str, changes: Manifest) -> None:
        self._request("PATCH", self._path(kind, name), f"patch {kind}", body=changes)

    def delete(self, kind: str, name: str) -> None:
        """Delete a resource in the background.

        Foreground deletion would race with the controller of Kubeflow Trainer.
        """
        query = {"propagationPolicy": "Background"}
        self._request("DELETE", self._path(kind, name), f"delete {kind}", query)

    def log(self, pod: str, **query: str) -> str:
        """Return a container's log, which is empty if the container has not started or is gone."""
        try:
            content = self._request("GET", self._path("pods", f"{pod}/log"), "read logs", query)
        except ForbiddenError:
            raise
        except KeimaError:  # also if the pod's node is down, for which the server answers 500
            return ""
        return (content or b"").decode(errors="replace")

    def _path(self, kind: str, name: str = "") -> str:
        namespace = self.namespace and f"namespaces/{self.namespace}"
        return "/".join(filter(None, (_APIS.get(kind, "api/v1"), namespace, kind, name)))

    def _request(
        self,
        method: str,
        path: str,
        action: str,
        query: dict[str, str] | None = None,
        body: Manifest | None = None,
    ) -> bytes | None:
        """Send a request to the Kubernetes API, and return the response's body, or None for a 404.

        `action` says what the request is for, such as `list pods`, for use in error messages.
        """
        unreachable = f"Cannot reach the Kubernetes API at {self.host}"
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            reply = self._api.call_api(
                f"/{path}",
                method,
                query_params=list((query or {}).items()),
                header_params={"Content-Type": media},
                body=body,
                auth_settings=["BearerToken"],
                _return_http_data_only=True,
                _preload_content=False,
                _request_timeout=_TIMEOUT_SECONDS,
            )
            return bytes(reply.data)
        except HTTPError:
            raise UnreachableError(f"{unreachable}. Check the network.") from None
        except client.ApiException as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            if error.status == HTTPStatus.TOO_MANY_REQUESTS or not 400 <= error.status < 500:
                raise UnreachableError(f"{unreachable}: {_message(error)}") from None
            refusal = f"Kubernetes refused to {action}: {_message(error)}."
            if error.status == HTTPStatus.FORBIDDEN:
                raise ForbiddenError(f"{refusal} {self._remedy}") from None
            remedy = f" {self._remedy}" if error.status == HTTPStatus.UNAUTHORIZED else ""
            raise KeimaError(refusal + remedy) from None


def condition(resource: Manifest, kind: str, status: str = "True") -> Manifest | None:
    """Return the entry of a Kubernetes resource's `status.conditions` whose type is `kind`.

    The result is None if there is no such entry, or if its status is not `status`.
    """
    conditions = resource.get("status", {}).get("conditions", [])
    return next((c for c in conditions if (c["type"], c["status"]) == (kind, status)), None)


def _parsed(content: bytes | None) -> Manifest | None:
    return None if content is None else dict(json.loads(content))


def _message(error: Any) -> str:
    try:
        return " ".join(json.loads(error.body)["message"].split())
    except (ValueError, TypeError, KeyError):
        return str(error.reason)
