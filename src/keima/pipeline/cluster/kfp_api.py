"""A small client of the REST API of Kubeflow Pipelines (KFP), whose errors suggest a fix.

KFP's own client is not used, since it prints links, reads a file of the user's, and retries a wrong
address for half a minute.
"""

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import Any, NamedTuple, Self
from urllib.parse import quote

import requests

from keima.base.errors import KeimaError
from keima.base.files import digest
from keima.pipeline.cluster.kube import SERVICE_ACCOUNT, Kube, UnreachableError

KFP_NAMESPACE = "kubeflow"
AUDIENCE = "pipelines.kubeflow.org"

_FINAL_STATES = ("SUCCEEDED", "FAILED", "CANCELED", "SKIPPED")
_GATEWAY_ERRORS = (502, 503, 504)
_TIMEOUT_SECONDS = 60

Json = dict[str, Any]


class MissingRunError(KeimaError):
    """KFP has no run with the id that was asked for. It may have been deleted."""


class Version(NamedTuple):
    """The version of a KFP backend."""

    major: int
    minor: int

    @classmethod
    def parse(cls, tag: str) -> Self | None:
        found = re.match(r"v?(\d{1,4})\.(\d{1,4})", tag)
        return cls(int(found[1]), int(found[2])) if found else None

    def check_supported(self) -> None:
        if self < OLDEST_BACKEND:
            raise KeimaError(
                f"Kubeflow Pipelines {self} is too old. Upgrade it to {OLDEST_BACKEND} or later."
            )

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


OLDEST_BACKEND = Version(2, 5)
"""The oldest supported version of KFP.

Earlier backends cannot read the SDK's references to secrets and volumes.
"""


@dataclass(frozen=True)
class KfpRun:
    """A run, as KFP's API describes it."""

    fields: Json

    @property
    def id(self) -> str:
        return str(self.fields["run_id"])

    @property
    def name(self) -> str:
        return str(self.fields["display_name"])

    @property
    def state(self) -> str:
        return str(self.fields.get("state", "PENDING"))

    @property
    def has_ended(self) -> bool:
        return self.state in _FINAL_STATES

    @property
    def is_going(self) -> bool:
        """Whether the run has neither ended nor been cancelled."""
        return not self.has_ended and self.state != "CANCELING"

    @property
    def tries(self) -> list[str]:
        """The ids of the runs that this one resumes, followed by its own."""
        return [*self.parameters.get("earlier_tries", "").split(), self.id]

    @property
    def parameters(self) -> Json:
        """The parameters that the run was given, without those that have their defaults."""
        return dict(self.fields.get("runtime_config", {}).get("parameters", {}))


class KfpApi:
    """A KFP API server."""

    def __init__(
        self,
        locate: Callable[[], str],
        namespace: str | None,
        token: str | None = None,
        kube: Kube | None = None,
    ) -> None:
        """Create a client of the server whose URL `locate` returns before each request.

        `namespace` is used only by a multi-user install. If such an install is given no `token`,
        one is requested from `kube` for Keima's service account.
        """
        self._locate, self._namespace, self._token, self._kube = locate, namespace, token, kube

    @classmethod
    def in_pod(cls, kube: Kube) -> Self:
        # Kubernetes sets this variable if the service is in the pod's own namespace.
        home = kube.namespace if "ML_PIPELINE_SERVICE_HOST" in os.environ else KFP_NAMESPACE
        return cls(lambda: f"http://ml-pipeline.{home}:8888", kube.namespace, kube=kube)

    @cached_property
    def _health(self) -> Json:
        if not (health := self._send("GET", "healthz", self._token)):
            raise self._stranger()
        return health

    @property
    def version(self) -> Version | None:
        # The API server and the UI's proxy of it report the version under different keys.
        health = self._health
        return Version.parse(str(health.get("tag_name") or health.get("apiServerTagName")))

    @property
    def _scope(self) -> Json:
        """The field that names the user's namespace, which a single-user install refuses."""
        if not self._health.get("multi_user"):
            return {}
        if not self._namespace:
            raise KeimaError(f"{self._locate()} serves several users. Give your --namespace.")
        return {"namespace": self._namespace}

    def page(self, address: str, run_id: str) -> str:
        """Return the URL of a run's page, in the KFP UI that is served at `address`."""
        query = f"?ns={quote(self._scope['namespace'])}" if self._scope else ""
        return f"{address.rstrip('/')}/{query}#/runs/details/{run_id}"

    def experiment(self, name: str) -> str:
        """Return the id of an experiment, which is created if it does not exist."""
        found = self._find("experiments", "experiments", name, **self._scope)
        body = {"display_name": name} | self._scope
        return str((found or [self._call("POST", "experiments", json=body)])[0]["experiment_id"])

    def upload(self, pipeline: str, label: str, text: str) -> Json:
        """Make a compiled graph a version of a pipeline, and return a reference to that version.

        The version is named by `label` and a hash of `text`, so each graph is uploaded only once.
        """
        found = self._find("pipelines", "pipelines", pipeline, **self._scope)
        body = {"display_name": pipeline} | self._scope
        owner = (found or [self._call("POST", "pipelines", json=body)])[0]["pipeline_id"]
        name = f"{label}-{digest(text)[:8]}"
        versions = self._find(f"pipelines/{owner}/versions", "pipeline_versions", name)
        if not versions:
            query, files = {"name": name, "pipelineid": owner}, {"uploadfile": ("k.yaml", text)}
            versions = [self._call("POST", "pipelines/upload_version", params=query, files=files)]
        return {"pipeline_id": owner, "pipeline_version_id": versions[0]["pipeline_version_id"]}

    def start(
        self, name: str, experiment: str, version: Json, parameters: Json, description: str
    ) -> KfpRun:
        """Start a run of a pipeline version, in the experiment whose id is `experiment`."""
        body = _launch(name, experiment, version, parameters) | {"description": description}
        return KfpRun(self._call("POST", "runs", json=body))

    def repeat(self, run: KfpRun, earlier_tries: str) -> KfpRun:
        """Start a new run with the name, graph and parameters of `run`."""
        kept = ("display_name", "description", "experiment_id", "service_account")
        body = {key: run.fields[key] for key in kept if key in run.fields}
        source = "pipeline_version_reference"
        source = source if source in run.fields else "pipeline_spec"
        parameters = run.parameters | {"earlier_tries": earlier_tries}
        config = run.fields.get("runtime_config", {}) | {"parameters": parameters}
        body |= {source: run.fields[source], "runtime_config": config}
        return KfpRun(self._call("POST", "runs", json=body))

    def run(self, run_id: str) -> KfpRun:
        if not (found := self._call("GET", f"runs/{quote(run_id, safe='')}")):
            raise MissingRunError(
                f"KFP has no run {run_id}. `keima cluster status` lists its runs."
            )
        return KfpRun(found)

    def runs(self, name: str | None = None, **query: str) -> list[KfpRun]:
        """Return the latest hundred runs, or those that have a name, with the newest first."""
        query |= {"sort_by": "created_at desc"} | self._scope
        return list(map(KfpRun, self._find("runs", "runs", name, **query)))

    def successor(self, run: KfpRun) -> KfpRun | None:
        """Return the run that the exit task of `run` has started to resume it, if there is one."""
        for each in self.runs(run.name):
            if each.tries[-2:-1] == [run.id]:
                return each
        return None

    def terminate(self, run: KfpRun) -> None:
        """Cancel a run, unless it has ended or been cancelled already."""
        try:
            if run.is_going:
                self._call("POST", f"runs/{run.id}:terminate")
        except KeimaError:
            if self.run(run.id).is_going:
                raise

    def schedule(
        self, name: str, experiment: str, version: Json, parameters: Json, cron: str
    ) -> str:
        """Create a recurring run, and return its id. `cron` begins with a field for the seconds."""
        body = _launch(name, experiment, version, parameters) | self._scope
        body |= {"trigger": {"cron_schedule": {"cron": cron}}, "mode": "ENABLE"}
        body |= {"max_concurrency": 1, "no_catchup": True}
        return str(self._call("POST", "recurringruns", json=body)["recurring_run_id"])

    def schedules(self, name: str | None = None) -> list[Json]:
        return self._find("recurringruns", "recurringRuns", name, **self._scope)

    def unschedule(self, schedule: Json) -> None:
        """Stop a recurring run from firing. Deleting it would also delete its running workflow."""
        self._call("POST", f"recurringruns/{schedule['recurring_run_id']}:disable")

    def delete(self, path: str) -> None:
        """Delete a resource, such as `runs/ID`."""
        self._call("DELETE", path)

    def _find(self, path: str, key: str, name: str | None, **query: str) -> list[Json]:
        if name is not None:
            same = {"key": "display_name", "operation": "EQUALS", "string_value": name}
            query["filter"] = json.dumps({"predicates": [same]})
        return list(self._call("GET", path, params=query | {"page_size": "100"}).get(key, []))

    def _call(self, method: str, path: str, **content: Any) -> Json:
        token = self._token
        if self._scope and self._kube and not token:
            token = self._kube.token(SERVICE_ACCOUNT, AUDIENCE)
        return self._send(method, path, token, **content)

    def _send(self, method: str, path: str, token: str | None, **content: Any) -> Json:
        """Send a request, and return the answer. It is empty if a GET finds nothing."""
        host = self._locate()
        url, headers = f"{host}/apis/v2beta1/{path}", _authorization(token)
        unreachable = UnreachableError(f"Cannot reach Kubeflow Pipelines at {host}.")
        try:
            reply = requests.request(
                method, url, headers=headers, timeout=_TIMEOUT_SECONDS, **content
            )
        except requests.RequestException:
            raise unreachable from None
        # KFP answers 500 while its database is down, but also to a change that it cannot make.
        if reply.status_code in _GATEWAY_ERRORS or (method, reply.status_code) == ("GET", 500):
            raise unreachable
        if (method, reply.status_code) == ("GET", HTTPStatus.NOT_FOUND):
            return {}
        answer = " ".join(reply.text.split())[:500]
        if reply.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise KeimaError(
                f"{host} refused permission ({answer}). Check --token and --namespace, and that "
                f"KFP allows the service account `{SERVICE_ACCOUNT}`. A token needs KFP's "
                f"audience: `kubectl create token ACCOUNT --audience {AUDIENCE}`."
            )
        if not reply.ok:
            raise KeimaError(f"Kubeflow Pipelines answered {reply.status_code}: {answer}")
        try:
            return dict(reply.json())
        except (ValueError, TypeError):
            raise self._stranger() from None

    def _stranger(self) -> KeimaError:
        return KeimaError(
            f"{self._locate()} does not answer as Kubeflow Pipelines. Check --host and --token."
        )


def _launch(name: str, experiment: str, version: Json, parameters: Json) -> Json:
    """Return the fields that a request for a run and one for a recurring run have in common."""
    return {
        "display_name": name,
        "experiment_id": experiment,
        "pipeline_version_reference": version,
        "runtime_config": {"parameters": parameters},
        "service_account": SERVICE_ACCOUNT,
    }


def _authorization(token: str | None) -> Mapping[str, str]:
    return {"Authorization": f"Bearer {token}"} if token else {}
