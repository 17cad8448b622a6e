"""Preflight checks of a cluster, which say what would stop a run on it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kubernetes.utils import parse_quantity

from keima.base.errors import KeimaError
from keima.kubeflow.capacity import GIB, check_nodes, check_quota
from keima.kubeflow.connection import kfp_deployment
from keima.kubeflow.kubectl import MLFLOW
from keima.kubeflow.setup import POSTGRES, deployed_version
from keima.pipeline.cluster.context import CLAIM
from keima.pipeline.cluster.credentials import S3_SECRET
from keima.pipeline.cluster.kfp_api import OLDEST_BACKEND, Version
from keima.pipeline.cluster.kube import (
    RUN_SETUP,
    SERVICE_ACCOUNT,
    TRAINER,
    ForbiddenError,
    Kube,
    UnreachableError,
)
from keima.pipeline.cluster.submission import TRACKING_URI, Parameters
from keima.pipeline.cluster.trainjob import check_runtime
from keima.pipeline.diagnostics.checks import Caveat, Check, run_check
from keima.stages.recipe import Recipe
from keima.stages.table import stage_table

_TRAINER_GROUP = TRAINER.partition("/")[0]
_TASK_PERMISSIONS = [
    ("argoproj.io", "workflowtaskresults", "create"),
    ("argoproj.io", "workflows", "get"),
    *(("", "pods", verb) for verb in ("get", "list")),
    ("", "pods/log", "get"),
    (_TRAINER_GROUP, "trainjobs", "list"),
]
_LAUNCHER_PERMISSIONS = [
    *((_TRAINER_GROUP, "trainjobs", verb) for verb in ("create", "get", "patch", "delete")),
    (_TRAINER_GROUP, "trainingruntimes", "get"),
    ("", "events", "list"),
]


def check_cluster(
    kube: Kube, recipe: Recipe, defaults: Parameters, backend: Version | None
) -> list[Check]:
    """Run all checks, and return their results.

    A check that the user lacks the permissions to run gives a warning.
    """
    run = _Run(kube, recipe, defaults, backend)
    steps = {
        "backend": run.backend_version,
        "Trainer": run.trainer,
        "service account": run.account,
        "volume": run.volume,
        "secrets": run.secrets,
        "MLflow": run.mlflow,
        "pod memory": run.memory,
        "quota": lambda: check_quota(kube, recipe),
        "nodes": lambda: check_nodes(kube, recipe),
    }
    checks = [run_check("cluster", run.context, (ForbiddenError,))]
    if checks[0].state == "problem":
        return checks
    caveats = (ForbiddenError, UnreachableError)
    return checks + [run_check(name, step, caveats) for name, step in steps.items()]


@dataclass(frozen=True)
class _Run:
    kube: Kube
    recipe: Recipe
    defaults: Parameters
    backend: Version | None

    def context(self) -> str:
        if self.kube.in_namespace("").get("namespaces", self.kube.namespace) is None:
            raise KeimaError(
                f"{self.kube.host} has no namespace {self.kube.namespace}. "
                "Check kubectl's context and --namespace."
            )
        return f"{self.kube.host}, namespace {self.kube.namespace}"

    def backend_version(self) -> str:
        version = self.backend or deployed_version(kfp_deployment(self.kube))
        if version is None:
            raise Caveat(f"Its version is unknown. Keima needs {OLDEST_BACKEND} or later.")
        version.check_supported()
        return f"Kubeflow Pipelines {version}"

    def trainer(self) -> str:
        if not self._has_trainjobs():
            return "not needed"
        check_runtime(self.kube)
        return "installed, with Keima's TrainingRuntime"

    def account(self) -> str:
        if self.kube.get("serviceaccounts", SERVICE_ACCOUNT) is None:
            raise KeimaError(f"There is no service account `{SERVICE_ACCOUNT}`. {RUN_SETUP}.")
        needed = _TASK_PERMISSIONS + (_LAUNCHER_PERMISSIONS if self._has_trainjobs() else [])
        if lacking := [f"{v} {kind}" for group, kind, v in needed if not self._may(group, kind, v)]:
            raise KeimaError(f"`{SERVICE_ACCOUNT}` may not {', '.join(lacking)}. {RUN_SETUP}.")
        return f"`{SERVICE_ACCOUNT}` has its permissions"

    def _may(self, group: str, kind: str, verb: str) -> bool:
        namespace, (resource, _, part) = self.kube.namespace, kind.partition("/")
        request = {"group": group, "resource": resource, "subresource": part, "verb": verb}
        spec = {
            "user": f"system:serviceaccount:{namespace}:{SERVICE_ACCOUNT}",
            "groups": ["system:serviceaccounts", f"system:serviceaccounts:{namespace}"],
            "resourceAttributes": request | {"namespace": namespace},
        }
        review = self.kube.create("localsubjectaccessreviews", {"spec": spec})
        return bool(review["status"]["allowed"])

    def volume(self) -> str:
        claim = self.kube.get("persistentvolumeclaims", CLAIM)
        if claim is None:
            raise KeimaError(f"There is no volume claim `{CLAIM}`. {RUN_SETUP}.")
        is_shared = "ReadWriteMany" in claim["spec"]["accessModes"]
        if not is_shared and len(self.kube.in_namespace("").find("nodes")) > 1:
            raise KeimaError(
                f"The claim `{CLAIM}` is not ReadWriteMany, and the cluster has several nodes. "
                "Recreate it as that."
            )
        size = claim["status"].get("capacity") or claim["spec"]["resources"]["requests"]
        held = float(parse_quantity(size["storage"])) / GIB
        needed = math.ceil(sum(each.disk for each in self._footprints.values()) / GIB)
        if needed > held:
            raise KeimaError(
                f"The run needs about {needed:,} GiB, and the claim `{CLAIM}` has {held:,.0f}. "
                f"{RUN_SETUP} with a larger --size."
            )
        if claim["status"].get("phase") != "Bound":
            raise Caveat(
                f"The claim `{CLAIM}` is not bound. Unless its storage class waits for the first "
                f"pod, see `kubectl describe pvc {CLAIM}`."
            )
        return f"{held:,.0f} GiB, of which the run needs about {needed:,}"

    def secrets(self) -> str:
        wanted = dict.fromkeys(self.recipe.cluster.image_pull_secrets, "the image registry")
        if self.defaults.tracking_uri == TRACKING_URI:
            wanted |= {POSTGRES: "MLflow's database"}
        for name, purpose in wanted.items():
            if self.kube.get("secrets", name) is None:
                raise KeimaError(
                    f"There is no secret `{name}`, for {purpose}. "
                    "Create it as docs/kubernetes.md says."
                )
        if self.defaults.remote.startswith("s3://"):
            keys = (self.kube.get("secrets", S3_SECRET) or {}).get("data", {})
            if not keys.keys() >= {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}:
                raise Caveat(
                    f"No secret `{S3_SECRET}` has AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. "
                    "Create it, unless the service account itself may use the bucket."
                )
        return ", ".join(wanted) or "none needed"

    def mlflow(self) -> str:
        if self.defaults.tracking_uri != TRACKING_URI:
            return "an external server, which the `plan` task will test"
        server = self.kube.get("deployments", MLFLOW)
        if server is None:
            raise KeimaError(f"There is no MLflow server. {RUN_SETUP}, or give --tracking-uri.")
        if not server["status"].get("readyReplicas"):
            raise KeimaError("It is not ready. See `kubectl describe pod -l app=keima-mlflow`.")
        return "ready"

    def memory(self) -> str:
        for stage in stage_table(self.recipe):
            needed = math.ceil(self._footprints[stage.name].memory / GIB)
            if needed > (limit := self.recipe.cluster.pod(stage.kind).memory_gb):
                raise KeimaError(
                    f"{stage.name} needs about {needed} GiB, and its pods have {limit}. "
                    f"Raise cluster.{stage.kind.replace('-', '_')}.memory_gb."
                )
        return "enough for every stage"

    @cached_property
    def _footprints(self) -> Mapping[str, Any]:
        from keima.pipeline.diagnostics.footprint import footprints  # imports torch
        from keima.pipeline.diagnostics.machines import Machines

        return footprints(self.recipe, Machines.pods(self.recipe))

    def _has_trainjobs(self) -> bool:
        return any(self.recipe.cluster.nodes(s.kind) > 1 for s in stage_table(self.recipe))
