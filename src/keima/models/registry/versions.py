"""The versions of a registered model, and its `champion` alias."""

import tempfile
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from keima.base.errors import KeimaError
from keima.base.files import path_digest
from keima.models.registry.connection import open_experiment
from keima.models.registry.mlmodel import write_mlmodel
from keima.networks.model_files import WEIGHTS

CHAMPION = "champion"

_WEIGHTS_TAG = "keima.weights"


def register(client: MlflowClient, name: str, run: Run, files: Path, tags: dict[str, str]) -> None:
    """Register the model in `files` as a new version of `name`, unless it is registered already.

    Each version has its own artifact folder, since the run may train further afterwards.
    """
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    weights, number = path_digest(files / WEIGHTS), run.info.run_id
    tags = tags | {_WEIGHTS_TAG: weights}
    if all(
        version.tags != tags for version in client.search_model_versions(f"run_id = '{number}'")
    ):
        with tempfile.TemporaryDirectory() as folder:
            write_mlmodel(files, Path(folder), number)
            client.log_artifacts(number, folder, subfolder := f"models/{weights}")
        client.create_model_version(name, f"{run.info.artifact_uri}/{subfolder}", number, tags)


def has_champion(name: str) -> bool:
    client, _ = open_experiment()
    try:
        return CHAMPION in client.get_registered_model(name).aliases
    except MlflowException:
        known = ", ".join(each.name for each in client.search_registered_models(max_results=20))
        raise KeimaError(
            f"MLflow has no registered model {name!r}. It has {known or 'none'}."
        ) from None


def model_version(client: MlflowClient, address: str) -> ModelVersion:
    """Return the version that `models:/NAME/NUMBER`, `/NAME/latest` or `/NAME@ALIAS` refers to."""
    path = address.removeprefix("models:/")
    if "@" in path:
        return client.get_model_version_by_alias(*path.rsplit("@", 1))
    name, _, number = path.rpartition("/")
    if number == "latest":
        return client.get_model_version_by_alias(name, number)
    return client.get_model_version(name, number)


def find_version(name: str, model: Path) -> str | None:
    """Return the earliest version of `name` that has the weights in the folder `model`, if any."""
    client, _ = open_experiment()
    query = f"name = '{name}' and tags.`{_WEIGHTS_TAG}` = '{path_digest(model / WEIGHTS)}'"
    numbers = [int(each.version) for each in client.search_model_versions(query)]
    return str(min(numbers)) if numbers else None


def pin_version(address: str) -> str:
    """Resolve the address of an alias, or of `latest`, to `models:/NAME/VERSION`."""
    try:
        version = model_version(open_experiment()[0], address)
        return f"models:/{version.name}/{version.version}"
    except MlflowException:
        raise KeimaError(f"MLflow has no model {address}. `keima ui` lists its models.") from None


def set_champion(name: str, version: str) -> None:
    open_experiment()[0].set_registered_model_alias(name, CHAMPION, version)
