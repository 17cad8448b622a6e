"""Writing a model as the folder that MLflow loads and serves."""

from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from platform import python_version
from shutil import copy

import yaml
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE
from mlflow.pyfunc import add_to_model
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array

from keima.base.errors import KeimaError
from keima.base.files import write_text
from keima.networks.model_files import DESCRIPTION, METRICS, WEIGHTS, Description, describe
from keima.networks.search_file import SEARCH

MODEL_FILES = (DESCRIPTION, WEIGHTS, SEARCH, METRICS)

_LOADER = "keima.models.pyfunc"  # stored models name this module, so it must never move
_REQUIREMENTS, _CONDA_ENV, _PYTHON_ENV = "requirements.txt", "conda.yaml", "python_env.yaml"
# These packages compute the predictions. Installing Keima brings its other dependencies.
_PINNED = ("mlflow", "numpy", "pandas", "safetensors", "torch")
# A package index may have a stranger's package named keima, so Keima is required as a local file.
# pip expands the variable, and fails if it is not set.
_KEIMA = "keima @ file://${KEIMA_WHEEL}"


class RefusedRowError(KeimaError, MlflowException):
    """The error that a served model raises when it cannot predict for a row of its input.

    It is an MlflowException too, because MLflow's server shows a client the message of no other
    type of exception.
    """

    def __init__(self, message: str) -> None:
        MlflowException.__init__(self, message, INVALID_PARAMETER_VALUE)


def write_mlmodel(files: Path, folder: Path, run_id: str) -> None:
    """Copy the model in `files` into `folder`, and add the files that make it an MLflow model."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in filter(Path.exists, (files / each for each in MODEL_FILES)):
        copy(file, folder)
    description = describe(files)
    model = Model(
        run_id=run_id, signature=_signature(description), metadata={"keima": version("keima")}
    )
    add_to_model(model, _LOADER, conda_env=_CONDA_ENV, python_env=_PYTHON_ENV)
    model.save(folder / "MLmodel")
    _write_environment(folder, _requirements(description))


def _requirements(description: Description) -> list[str]:
    packages = list(_PINNED)
    if description.game in ("chess", "shogi"):
        packages.append("open-spiel")
    pins = []
    for name in packages:
        # A machine may send the queued model of a game that it has not installed.
        with suppress(PackageNotFoundError):
            name += "==" + version(name).partition("+")[0]  # no index has a build like 2.11+cpu
        pins.append(name)
    return [*pins, _KEIMA]


def _write_environment(folder: Path, requirements: list[str]) -> None:
    """Write a model's Python requirements into `folder`, in the three files that MLflow reads.

    The files are `requirements.txt`, `python_env.yaml` and `conda.yaml`.
    """
    advice = f"# Set KEIMA_WHEEL to the absolute path of a wheel of Keima {version('keima')}."
    write_text(folder / _REQUIREMENTS, "\n".join([advice, *requirements, ""]))
    virtual = {"python": python_version(), "dependencies": [f"-r {_REQUIREMENTS}"]}
    write_text(folder / _PYTHON_ENV, yaml.safe_dump(virtual))
    packages = [f"python={python_version()}", "pip", {"pip": requirements}]
    conda = {"name": "mlflow-env", "channels": ["conda-forge"], "dependencies": packages}
    write_text(folder / _CONDA_ENV, yaml.safe_dump(conda))


def _signature(description: Description) -> ModelSignature:
    row = Array(DataType.double)
    types: dict[str, Array | DataType] = {"move": DataType.string, "policy": row, "ownership": row}
    outputs = [ColSpec(types.get(name, DataType.double), name) for name in description.outputs]
    komi = 7.5 if description.komi is None else description.komi
    params = [ParamSpec("size", "long", description.size), ParamSpec("komi", "double", komi)]
    inputs = Schema([ColSpec("string", "game")])
    return ModelSignature(inputs, Schema(list(outputs)), ParamSchema(params))
