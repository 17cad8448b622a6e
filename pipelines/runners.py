"""The two ways to run the pipeline: on this machine, and on a cluster through the KFP API."""

import itertools
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote

import kfp
import requests
from kfp import local
from kfp_server_api import ApiException
from urllib3.exceptions import HTTPError

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.base.urls import refuse_login
from keima.stages.recipe import Recipe, resolve_recipe
from keima.stages.table import stage_table
from pipelines.graph import SERVICE_ACCOUNT, Defaults, SweepPlan, Version, build

_FINAL_STATES = ("SUCCEEDED", "FAILED", "CANCELED", "SKIPPED")


def run_locally(
    recipe: Recipe, data: str, remote: str, volume: Path, sweep: SweepPlan | None = None
) -> Path:
    """Run the pipeline on this machine, and return the output folder of its last task.

    Each task runs as a process, and logs to the same MLflow store as `keima run`.
    """
    if sweep:
        runs = [replace(run, recipe=_with_local_resources(run.recipe)) for run in sweep.runs]
        sweep = replace(sweep, runs=runs)
    recipe, volume = _with_local_resources(recipe), volume.absolute()
    if "python3" in f"{recipe.model_dump_json()} {data} {remote} {volume} {sweep}":
        raise KeimaError("KFP's local runner rewrites `python3` in paths and names. Use another.")
    pipeline = build(recipe, Defaults(data, remote, tracking_uri=""), parallelism=1, sweep=sweep)
    volume.mkdir(parents=True, exist_ok=True)
    os.environ["KEIMA_VOLUME"] = str(volume)
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(volume / "kfp"))
    with redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="kfp")
        try:
            return Path(pipeline().output.metadata["folder"])
        except RuntimeError:
            raise KeimaError("A task failed. Its error is above.") from None


def _with_local_resources(recipe: Recipe) -> Recipe:
    """Give each stage the resources that it would have under DVC. Its shards are kept."""
    changes = ["cluster.retries=0"]
    for stage in stage_table(recipe):
        pod = f"cluster.{stage.kind.replace('-', '_')}"
        changes += [f"{pod}.gpus=0", f"{pod}.cpus={recipe.resources.core_count()}"]
        changes += [f"{pod}.nodes=1"] if stage.network else []
    return resolve_recipe(recipe.model_dump(mode="json"), changes)


class Server:
    """A KFP API server. `namespace` is used only by a multi-user install."""

    def __init__(self, host: str, namespace: str | None, token: str | None) -> None:
        self._host, self._namespace = refuse_login(host).rstrip("/"), namespace
        self._probe(token)
        with self._errors(), warnings.catch_warnings(action="ignore", category=FutureWarning):
            self._client = kfp.Client(self._host, existing_token=token)

    def submit(self, pipeline: Any, name: str, experiment: str, cache: bool) -> str:
        """Start a run, and return its id."""
        with self._errors(), redirect_stdout(sys.stderr):
            run = self._client.create_run_from_pipeline_func(
                pipeline,
                run_name=name,
                experiment_name=experiment,
                namespace=self._namespace,
                service_account=SERVICE_ACCOUNT,
                # True would also cache the tasks that must always run.
                enable_caching=None if cache else False,
            )
        return str(run.run_id)

    def address(self, run: str) -> str:
        """Return the URL of a run's page in the KFP UI."""
        query = f"?ns={quote(self._namespace)}" if self._namespace else ""
        return f"{self._host}/{query}#/runs/details/{run}"

    def wait(self, run: str) -> str:
        """Wait for a run to end, and return its final state.

        The KFP client's own wait method is not used, since it never returns for a cancelled run.
        """
        state = None
        for poll in itertools.count():
            with self._errors():
                previous, state = state, self._client.get_run(run).state
            if state in _FINAL_STATES:
                break
            if state != previous:
                note(f"The run is {str(state).lower()}.")
            time.sleep(min(poll, 30))
        return str(state)

    def _probe(self, token: str | None) -> None:
        """Check the server's address, and read its version.

        The KFP client would retry a wrong address for 30 seconds.
        """
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            reply = requests.get(f"{self._host}/apis/v2beta1/healthz", headers=headers, timeout=15)
        except requests.RequestException:
            raise self._unreachable() from None
        if reply.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise self._refused(reply.reason)
        try:
            reply.raise_for_status()
            health = reply.json()
            is_multi_user = health.get("multi_user")
        except (requests.RequestException, AttributeError):
            raise KeimaError(
                f"{self._host} does not answer as Kubeflow Pipelines. Check --host and --token."
            ) from None
        # The API server and the UI's proxy of it report the version under different keys.
        self.version = Version.parse(str(health.get("tag_name") or health.get("apiServerTagName")))
        if is_multi_user and not self._namespace:
            raise KeimaError(f"{self._host} serves several users. Give your --namespace.")
        if not is_multi_user:
            self._namespace = None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except HTTPError:
            raise self._unreachable() from None
        except ApiException as error:
            answer = " ".join(str(error.body or error.reason).split())[:500]
            if error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise self._refused(answer) from None
            raise KeimaError(f"{self._host} answered {error.status}: {answer}") from None

    def _unreachable(self) -> KeimaError:
        return KeimaError(f"Cannot reach {self._host}. Check --host, with its http:// or https://.")

    def _refused(self, answer: str) -> KeimaError:
        return KeimaError(
            f"{self._host} refused permission ({answer}). Check --token and --namespace, "
            f"and that KFP allows the service account `{SERVICE_ACCOUNT}`. A token needs KFP's "
            "audience: `kubectl create token ACCOUNT --audience pipelines.kubeflow.org`."
        )
