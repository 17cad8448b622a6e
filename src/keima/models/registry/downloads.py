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
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from keima.base.errors import KeimaError
from keima.base.files import atomic_write, path_digest
from keima.models.registry import tags
from keima.models.registry.connection import open_experiment
from keima.models.registry.mlmodel import MODEL_FILES
from keima.models.registry.store import WORKSPACE_FILES, tracking_uri, writable_data_folder
from keima.models.registry.versions import model_version
from keima.networks.model_files import DESCRIPTION, describe

_STAGE_FILES = (*MODEL_FILES, "curves.csv", "test_set.json")


class NoSuchRunError(KeimaError):
    """The MLflow store has no run with the name or id that was asked for."""


def download(address: str, with_its_run: bool = False) -> Path:
    """Download the model or the whole run that an address names, and return its local folder.

    A model of the 2016 paper cannot play alone. With `with_its_run`, its folder lies beside the
    other models of the latest run that used it.
    """
    client, _ = open_experiment()
    with tempfile.TemporaryDirectory() as scratch, _missing(address):
        run_id, uri = _resolve(client, address)
        run = client.get_run(run_id)
        if tags.PIPELINE in run.data.tags:
            return fetch_run(run_id)[0]
        _download(uri, MODEL_FILES, model := Path(scratch, "model"))
        if not (model / DESCRIPTION).exists():
            raise KeimaError(f"{address} has no model. Name the run of a stage that trains one.")
        if not with_its_run or describe(model).kind == "zero":
            return _cached(model)

        stage, root = run.data.tags.get(tags.STAGE, ""), Path(scratch, "run")
        if parent := _latest_user(client, run):
            lay_out(client, parent, root)
        shutil.copytree(model, root / "out" / stage, dirs_exist_ok=True)
        if not (root / "out/rollout-policy").exists():
            raise KeimaError(f"The run of {address} has no rollout policy yet. Finish that run.")
        return _cached(root) / "out" / stage


def fetch_run(name: str) -> tuple[Path, dict[str, float], dict[str, str]]:
    """Download a pipeline run into a folder laid out like a workspace.

    Return the folder, the seconds that each stage took, and the run's tags.
    """
    client, experiment = open_experiment()
    parent = find_parent(client, experiment, name)
    with tempfile.TemporaryDirectory() as scratch, _missing(name):
        stages = lay_out(client, parent, Path(scratch, "run"))
        seconds = {stage: run.data.metrics.get("seconds", 0.0) for stage, run in stages.items()}
        return _cached(Path(scratch, "run")), seconds, parent.data.tags


def find_parent(client: MlflowClient, experiment: str, name: str) -> Run:
    """Return the parent run that has this name or id.

    Given the address of a version, or the id of a stage's run, return the parent that it came from.
    """
    parent, name = None, name.removeprefix("runs:/")
    with suppress(MlflowException):
        if name.startswith("models:/"):
            parent = trained_in(client, model_version(client, name))
        elif re.fullmatch("[0-9a-f]{32}", name):
            run = client.get_run(name)
            parent = run if tags.PIPELINE in run.data.tags else _parent_of(client, run)
        else:
            # Workspaces with equal settings share a parent run, which is named after the first.
            key = name[-6:] if re.search("-[0-9a-f]{6}$", name) else "none"
            for query in (
                f"tags.`{tags.name_tag(name)}` != ''",
                f"run_name = {name!r}",
                f"tags.`{tags.PIPELINE}` LIKE '{key}%'",
            ):
                parent = parent or _first(
                    client, experiment, f"tags.`{tags.PIPELINE}` != '' and {query}"
                )
    if parent is None:
        latest = client.search_runs([experiment], f"tags.`{tags.PIPELINE}` != ''", max_results=5)
        names = ", ".join(each.info.run_name for each in latest)
        hint = f"The latest are {names}." if latest else "Check MLFLOW_TRACKING_URI."
        raise NoSuchRunError(f"There is no run {name!r} in MLflow. {hint}")
    return parent


def trained_in(client: MlflowClient, version: ModelVersion) -> Run | None:
    """Return the parent run in which a version was trained, or None if MLflow has none."""
    if not version.run_id:
        return None
    run = client.get_run(version.run_id)
    if key := version.tags.get(tags.TRAINED_IN):
        return _first(client, run.info.experiment_id, f"tags.`{tags.PIPELINE}` = '{key}'")
    # A stage's run that has trained further since then belongs to a later parent.
    has_moved_on = run.data.tags.get(tags.OUTPUT) != version.tags.get(tags.OUTPUT)
    return None if has_moved_on else _parent_of(client, run)


def download_version(client: MlflowClient, version: ModelVersion, root: Path) -> None:
    """Put a version's files where the stage that trained it has its output, under `root/out`."""
    run = client.get_run(str(version.run_id))
    uri = client.get_model_version_download_uri(version.name, version.version)
    _download(uri, MODEL_FILES, root / "out" / Path(run.info.run_name).name)


def download_workspace_files(client: MlflowClient, parent: Run, folder: Path) -> None:
    """Download the files that a parent run keeps of its workspace, such as `params.yaml`."""
    uri = f"{parent.info.artifact_uri}/{WORKSPACE_FILES}"
    _write_settings(parent, folder)  # for a run that has no such files
    names = client.list_artifacts(parent.info.run_id, WORKSPACE_FILES)
    _download(uri, tuple(Path(each.path).name for each in names), folder)


def lay_out(client: MlflowClient, parent: Run, root: Path) -> dict[str, Run]:
    """Write a run's `params.yaml` to `root`, and each stage's model and metrics to `root/out`.

    Return the stages' runs by name.
    """
    _write_settings(parent, root)
    stages = _stage_runs(client, parent)
    for stage, run in stages.items():
        uri, weights = run.info.artifact_uri, parent.data.tags.get(f"{tags.WEIGHTS}.{stage}")
        if weights not in (None, run.data.tags.get(tags.WEIGHTS)):  # the stage has trained on since
            uri = f"{uri}/models/{weights}"
        _download(uri, _STAGE_FILES, root / "out" / Path(stage).name)
    return stages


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


def _first(client: MlflowClient, experiment: str, query: str) -> Run | None:
    return next(iter(client.search_runs([experiment], query, max_results=1)), None)


def _parent_of(client: MlflowClient, run: Run) -> Run | None:
    return client.get_run(run.data.tags[tags.PARENT]) if tags.PARENT in run.data.tags else None


def _latest_user(client: MlflowClient, run: Run) -> Run | None:
    """Return the latest parent run that used a stage's output together with a rollout policy.

    A finished run is preferred. If there is no such run, the result is the stage's own parent.
    """
    stage, experiment = run.data.tags.get(tags.STAGE), run.info.experiment_id
    query = f"tags.`{tags.LINK}{stage}` = '{run.info.run_id}' and "
    query += f"tags.`{tags.LINK}rollout-policy` != ''"
    finished = _first(client, experiment, f"{query} and status = 'FINISHED'")
    return finished or _first(client, experiment, query) or _parent_of(client, run)


def _stage_runs(client: MlflowClient, parent: Run) -> dict[str, Run]:
    """Return a pipeline run's finished stage runs by name, including any reused from other runs."""
    query = f"tags.{tags.PARENT} = '{parent.info.run_id}' and status = 'FINISHED'"
    children = client.search_runs([parent.info.experiment_id], query)
    links = {key: run for key, run in parent.data.tags.items() if key.startswith(tags.LINK)}
    own = {run.info.run_name: run for run in reversed(children)}
    return own | {key.removeprefix(tags.LINK): client.get_run(run) for key, run in links.items()}


def _write_settings(parent: Run, root: Path) -> None:
    root.mkdir(exist_ok=True)
    settings = {key: _value(text) for key, text in parent.data.params.items()}
    content = yaml.safe_dump(flatten_dict.unflatten(settings, splitter="dot"))
    (root / "params.yaml").write_text(content, encoding="utf-8")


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
    if not (target := writable_data_folder() / "downloads" / path_digest(folder)).exists():
        with suppress(FileExistsError), atomic_write(target) as draft:
            shutil.copytree(folder, draft)
    return target


@contextmanager
def _missing(address: str) -> Iterator[None]:
    try:
        yield
    except (MlflowException, OSError) as error:
        raise KeimaError(
            f"MLflow has no model {address} ({error!s:.200}). `keima models list` has them."
        ) from None
