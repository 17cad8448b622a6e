"""Writing a model as the folder that MLflow loads and serves."""

from pathlib import Path
from platform import python_version
from shutil import copy

from mlflow.models import Model, ModelSignature
from mlflow.pyfunc import FLAVOR_NAME
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array

from keima.networks.model_files import DESCRIPTION, WEIGHTS, Description, describe
from keima.networks.search_file import SEARCH

MODEL_FILES = (DESCRIPTION, WEIGHTS, SEARCH)

_LOADER = "keima.models.pyfunc"  # stored models name this module, so it must never move


def write_mlmodel(files: Path, folder: Path, run_id: str) -> None:
    """Copy the model in `files` into `folder`, and add the files that make it an MLflow model."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in filter(Path.exists, (files / each for each in MODEL_FILES)):
        copy(file, folder)
    model = Model(run_id=run_id, signature=_signature(describe(files)))
    model.add_flavor(FLAVOR_NAME, loader_module=_LOADER, python_version=python_version())
    model.save(folder / "MLmodel")


def _signature(description: Description) -> ModelSignature:
    row = Array(DataType.double)
    types: dict[str, Array | DataType] = {"move": DataType.string, "policy": row, "ownership": row}
    outputs = [ColSpec(types.get(name, DataType.double), name) for name in description.outputs]
    komi = 7.5 if description.komi is None else description.komi
    params = [ParamSpec("size", "long", description.size), ParamSpec("komi", "double", komi)]
    inputs = Schema([ColSpec("string", "game")])
    return ModelSignature(inputs, Schema(list(outputs)), ParamSchema(params))
