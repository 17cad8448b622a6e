"""Downloading models and runs from MLflow into local folders.

A model's address is `models:/NAME/VERSION`, `models:/NAME@ALIAS` or `runs:/ID`.
"""

import ast
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import flatten_dict
import yaml
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts, list_artifacts
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from keima.base.errors import KeimaError
from keima.base.files import atomic_write, path_digest
from keima.models.registry.connection import open_experiment
from keima.models.registry.mlmodel import MODEL_FILES
from keima.models.registry.store import data_folder, tracking_uri
from keima.models.registry.versions import model_version
from keima.networks.model_files import DESCRIPTION, describe

_LINK = "keima.run."
_STAGE_FILES = (*MODEL_FILES, "curves.csv")


def download(address: str, with_its_run: bool = False) -> Path:
    """Download the model or the whole run that an address names, and return its local folder.

    A model of the 2016 paper cannot play alone. With `with_its_run`, its folder lies beside the
    other models of the latest run that used it.
    """
    client, experiment = open_experiment()
    with tempfile.TemporaryDirectory() as scratch, _missing(address):
        run_id, uri = _resolve(client, address)
        run = client.get_run(run_id)
        if not (stage := run.data.tags.get("keima.stage", "")):
            return fetch_run(run_id)[0]
        _download(uri, MODEL_FILES, model := Path(scratch, "model"))
        if not (model / DESCRIPTION).exists():
            raise KeimaError(f"{address} has no model. Name the run of a stage that trains one.")
        if not with_its_run or describe(model).kind == "zero":
            return _cached(model)

        linking = client.search_runs([experiment], f"tags.`{_LINK}{stage}` = '{run_id}'")
        parent = linking[0] if linking else client.get_run(run.data.tags["mlflow.parentRunId"])
        _lay_out(parent, _stage_runs(client, parent), root := Path(scratch, "run"))
        shutil.copytree(model, root / "out" / stage, dirs_exist_ok=True)
        if not (root / "out/rollout-policy").exists():
            raise KeimaError(f"The run of {address} has no rollout policy yet. Finish that run.")
        return _cached(root) / "out" / stage


def fetch_run(name: str) -> tuple[Path, dict[str, float], dict[str, str]]:
    """Download a pipeline run, given its id or name, into a folder laid out like a workspace.

    Return the folder, the seconds that each stage took, and the run's tags.
    """
    client, experiment = open_experiment()
    key = "run_id" if re.fullmatch("[0-9a-f]{32}", name) else "run_name"
    query = f"tags.`keima.pipeline` != '' and attributes.{key} = {name!r}"
    try:
        parent = client.search_runs([experiment], query)[0]
    except (IndexError, MlflowException):
        raise KeimaError(
            f"There is no run {name!r}. Name a workspace, a DVC experiment of this one, "
            "or a parent run that `keima ui` lists."
        ) from None
    stages = _stage_runs(client, parent)
    seconds = {stage: run.data.metrics.get("seconds", 0.0) for stage, run in stages.items()}
    with tempfile.TemporaryDirectory() as scratch, _missing(name):
        _lay_out(parent, stages, Path(scratch, "run"))
        return _cached(Path(scratch, "run")), seconds, parent.data.tags


def _resolve(client: MlflowClient, address: str) -> tuple[str, str]:
    """Return the id of the run that an address refers to, and the URI of the model's folder."""
    scheme, _, path = address.partition(":/")
    if scheme == "runs":
        run, _, subfolder = path.partition("/")
        return run, f"{client.get_run(run).info.artifact_uri}/{subfolder}".rstrip("/")
    version = model_version(client, address)
    # The source of a copied version is the address of its original, and not a folder.
    uri = client.get_model_version_download_uri(version.name, version.version)
    return str(version.run_id), uri


def _stage_runs(client: MlflowClient, parent: Run) -> dict[str, Run]:
    """Return a pipeline run's finished stage runs by name, including any reused from other runs."""
    query = f"tags.mlflow.parentRunId = '{parent.info.run_id}' and status = 'FINISHED'"
    children = client.search_runs([parent.info.experiment_id], query)
    links = {key: run for key, run in parent.data.tags.items() if key.startswith(_LINK)}
    own = {run.info.run_name: run for run in reversed(children)}
    return own | {key.removeprefix(_LINK): client.get_run(run) for key, run in links.items()}


def _lay_out(parent: Run, stages: dict[str, Run], root: Path) -> None:
    """Write a run's `params.yaml` to `root`, and each stage's model and metrics to `root/out`."""
    root.mkdir()
    settings = {key: _value(text) for key, text in parent.data.params.items()}
    content = yaml.safe_dump(flatten_dict.unflatten(settings, splitter="dot"))
    (root / "params.yaml").write_text(content, encoding="utf-8")
    for stage, run in stages.items():
        _download(run.info.artifact_uri, _STAGE_FILES, root / "out" / Path(stage).name)


def _value(text: str) -> Any:
    """Parse the value of a setting, which MLflow stores as text."""
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return text


def _download(uri: str, names: tuple[str, ...], folder: Path) -> None:
    present = {Path(file.path).name for file in list_artifacts(uri, tracking_uri=tracking_uri())}
    for name in present.intersection(names):
        download_artifacts(f"{uri}/{name}", dst_path=str(folder), tracking_uri=tracking_uri())


def _cached(folder: Path) -> Path:
    """Copy a folder into the download cache, and return the copy.

    The copy is named by a digest of its content, so moving an alias cannot change a player's model
    during a game.
    """
    if not (target := data_folder() / "downloads" / path_digest(folder)).exists():
        with suppress(FileExistsError), atomic_write(target) as draft:
            shutil.copytree(folder, draft)
    return target


@contextmanager
def _missing(address: str) -> Iterator[None]:
    try:
        yield
    except (MlflowException, OSError) as error:
        raise KeimaError(
            f"MLflow has no model {address} ({error!s:.200}). `keima ui` lists its models."
        ) from None
