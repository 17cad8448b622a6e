"""Finding and adding versions of a model in MLflow's registry.

All versions of one registered model are for the same board, such as `19x19` or `chess`, and no two
have the same weights.
"""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import flatten_dict
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from keima.base.errors import KeimaError
from keima.base.files import path_digest, read_json
from keima.base.settings import MODEL_NAME
from keima.models.registry import tags
from keima.models.registry.connection import open_experiment, store_lock, unreachable
from keima.models.registry.mlmodel import write_mlmodel
from keima.models.registry.store import tracking_uri
from keima.networks.model_files import DESCRIPTION, WEIGHTS, Description, describe

CHAMPION = "champion"


def board_name(description: Description) -> str:
    """Return the board that a model was trained on, such as `19x19` or `chess`."""
    if description.game == "go":
        return f"{description.size}x{description.size}"
    return re.sub(r"\W+", "-", description.game)


def registered_model(client: MlflowClient, name: str) -> RegisteredModel | None:
    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise unreachable(error) from error


def existing_model(client: MlflowClient, name: str) -> RegisteredModel:
    """Return the registered model with this name, or raise KeimaError if there is none."""
    if model := registered_model(client, name):
        return model
    known = ", ".join(each.name for each in client.search_registered_models(max_results=20))
    raise KeimaError(f"MLflow has no registered model {name!r}. It has {known or 'none'}.")


def model_version(client: MlflowClient, address: str) -> ModelVersion:
    """Return the version that `models:/NAME/NUMBER`, `/NAME/latest` or `/NAME@ALIAS` refers to."""
    path = address.removeprefix("models:/")
    name, separator, label = path.rpartition("@" if "@" in path else "/")
    try:
        if separator == "@" or label == "latest":
            return client.get_model_version_by_alias(name, label)
        return client.get_model_version(name, label)
    except MlflowException:
        raise KeimaError(f"MLflow has no model {address}. `keima models list` has them.") from None


def address_of(version: ModelVersion) -> str:
    return f"models:/{version.name}/{version.version}"


def pin_version(address: str) -> str:
    """Convert `models:/NAME@ALIAS` or `models:/NAME/latest` to the fixed `models:/NAME/VERSION`."""
    return address_of(model_version(open_experiment()[0], address))


def versions_with(client: MlflowClient, weights: str, name: str = "") -> list[ModelVersion]:
    """Return the registered model versions whose weights have the hash `weights`, oldest first.

    With a `name`, only that model's versions are returned.
    """
    found = client.search_model_versions(f"tags.`{tags.WEIGHTS}` = '{weights}'")
    wanted = [version for version in found if name in ("", version.name)]
    return sorted(wanted, key=lambda version: version.creation_timestamp)


def stage_of(client: MlflowClient, version: ModelVersion) -> str:
    """Return the pipeline stage that trained a model version, or "" if that is unknown.

    The result is a name such as `sl-policy`, or `zero` for any stage of the self-play loop.
    """
    if tags.STAGE in version.tags or not version.run_id:
        return str(version.tags.get(tags.STAGE, ""))
    return str(client.get_run(version.run_id).data.tags.get(tags.STAGE, ""))


def board_of(client: MlflowClient, version: ModelVersion) -> str:
    """Return the board that a model version was trained on, such as `19x19` or `chess`.

    If the version has no tag for its board, the file that describes the model is downloaded and
    read.
    """
    if tags.BOARD in version.tags:
        return str(version.tags[tags.BOARD])
    uri = client.get_model_version_download_uri(version.name, version.version)
    with tempfile.TemporaryDirectory() as folder:
        download_artifacts(f"{uri}/{DESCRIPTION}", dst_path=folder, tracking_uri=tracking_uri())
        return board_name(describe(Path(folder)))


def leading_version(client: MlflowClient, name: str) -> ModelVersion | None:
    """Return the version of a registered model with the `champion` alias, or else its latest.

    The result is None if the model does not exist or has no version.
    """
    model = registered_model(client, name)
    if not model or not model.latest_versions:
        return None
    alias = CHAMPION if CHAMPION in model.aliases else "latest"
    return client.get_model_version_by_alias(name, alias)


def other_board(client: MlflowClient, name: str, board: str) -> str:
    """Return the board that the registered model `name` is for, if it is not `board`.

    A board is a text such as `19x19` or `chess`. The result is "" if the boards are the same, or if
    the model has no version yet.
    """
    leader = leading_version(client, name)
    own = board_of(client, leader) if leader else board
    return "" if own == board else own


def check_board(client: MlflowClient, name: str, board: str) -> None:
    if own := other_board(client, name, board):
        raise KeimaError(f"{name} is for {own}, and this model for {board}. Name another model.")


def register(
    client: MlflowClient, name: str, run: Run, files: Path, origin: Mapping[str, str]
) -> ModelVersion:
    """Register the model in the folder `files` as a version of `name`, and return the version.

    If a version already has the same weights, it is returned instead. If `name` is a model for
    another board, the board is appended to the name, as in `NAME-9x9`. The version gets the tags in
    `origin`, and tags for the metrics in `files`. Its files are logged to `run` in an artifact
    folder of their own, since the run may train further afterwards.
    """
    board, weights = board_name(describe(files)), path_digest(files / WEIGHTS)
    if other_board(client, name, board):
        name = f"{name}-{board}"
    if twins := versions_with(client, weights, name):
        return twins[0]

    run_id, subfolder = run.info.run_id, f"models/{weights}"
    with tempfile.TemporaryDirectory() as folder:
        write_mlmodel(files, Path(folder), run_id)
        client.log_artifacts(run_id, folder, subfolder)
    own = {**origin, tags.WEIGHTS: weights, tags.BOARD: board, **_metric_tags(files)}
    return _create(client, name, f"{run.info.artifact_uri}/{subfolder}", run_id, own)


def ensure_version(name: str, files: Path) -> ModelVersion:
    """Return the version of `name` that has the weights in the folder `files`, adding it if needed.

    A new version gets its tags and its run from what MLflow already knows of those weights: from a
    version of another registered model that has them, or else from the run that trained them.
    """
    if not re.fullmatch(MODEL_NAME, name):
        raise KeimaError(
            f"{name!r} cannot be a model's name. Use letters, digits, `-`, `_` and `.`."
        )
    client, experiment = open_experiment()
    weights = path_digest(files / WEIGHTS)
    with store_lock():
        check_board(client, name, board_name(describe(files)))
        if twins := versions_with(client, weights, name):
            return twins[0]
        if others := versions_with(client, weights):
            source = client.get_model_version_download_uri(others[0].name, others[0].version)
            return _create(client, name, source, others[0].run_id, others[0].tags)
        if trainers := client.search_runs([experiment], f"tags.`{tags.WEIGHTS}` = '{weights}'"):
            known = trainers[0].data.tags
            origin = {key: known[key] for key in tags.ORIGIN if key in known}
            return register(client, name, trainers[0], files, origin)
        run = client.create_run(experiment, run_name=f"imported into {name}")
        client.set_terminated(run.info.run_id)
        return register(client, name, run, files, {})


def _create(
    client: MlflowClient, name: str, source: str, run_id: str | None, own: Mapping[str, str]
) -> ModelVersion:
    if not registered_model(client, name):
        client.create_registered_model(name)
    return client.create_model_version(name, source, run_id, dict(own))


def _metric_tags(files: Path) -> dict[str, str]:
    if not (file := files / "metrics.json").exists():
        return {}
    metrics = flatten_dict.flatten(read_json(file), reducer="dot")
    return {tags.METRIC + name: f"{number:.6g}" for name, number in metrics.items()}
