"""The versions of a registered model, and its `champion` alias."""

import tempfile
from pathlib import Path
from platform import python_version
from shutil import copy

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.pyfunc import FLAVOR_NAME
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array

from keima.base.errors import KeimaError
from keima.base.files import path_digest
from keima.models.registry.connection import open_experiment
from keima.networks.model_files import DESCRIPTION, WEIGHTS, Description, describe
from keima.networks.search_file import SEARCH

CHAMPION = "champion"
MODEL_FILES = (DESCRIPTION, WEIGHTS, SEARCH)

_WEIGHTS_TAG = "keima.weights"
_LOADER = "keima.models.pyfunc"  # stored models name this module, so it must never move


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
            for file in filter(Path.exists, (files / each for each in MODEL_FILES)):
                copy(file, folder)
            model = Model(run_id=number, signature=_signature(describe(files)))
            model.add_flavor(FLAVOR_NAME, loader_module=_LOADER, python_version=python_version())
            model.save(Path(folder, "MLmodel"))
            client.log_artifacts(number, folder, subfolder := f"models/{weights}")
        client.create_model_version(name, f"{run.info.artifact_uri}/{subfolder}", number, tags)


def _signature(description: Description) -> ModelSignature:
    row = Array(DataType.double)
    types: dict[str, Array | DataType] = {"move": DataType.string, "policy": row, "ownership": row}
    outputs = [ColSpec(types.get(name, DataType.double), name) for name in description.outputs]
    komi = 7.5 if description.komi is None else description.komi
    params = [ParamSpec("size", "long", description.size), ParamSpec("komi", "double", komi)]
    inputs = Schema([ColSpec("string", "game")])
    return ModelSignature(inputs, Schema(list(outputs)), ParamSchema(params))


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
