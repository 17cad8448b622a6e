"""Reading the metrics and the origin of a registered model's versions from MLflow."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from keima.base.errors import KeimaError
from keima.base.files import path_digest, read_json
from keima.models.registry import tags
from keima.models.registry.champions import Move, history
from keima.models.registry.connection import open_experiment
from keima.models.registry.downloads import download_workspace_files, trained_in
from keima.models.registry.store import INPUTS
from keima.models.registry.versions import (
    address_of,
    board_of,
    existing_model,
    leading_version,
    model_version,
    stage_of,
    versions_with,
)
from keima.networks.model_files import WEIGHTS


@dataclass(frozen=True)
class Summary:
    """The main facts about one version of a registered model, as `keima models list` shows them."""

    name: str
    version: int
    aliases: list[str]
    board: str
    stage: str
    created: datetime
    weights: str
    """A hash of the model's weights file."""
    started_from: str
    warning: str
    metrics: dict[str, float]


@dataclass(frozen=True)
class Lineage:
    """One version of a registered model, with the run, games, code and settings that trained it.

    A string field is empty if MLflow has no record of it.
    """

    summary: Summary
    run: str
    """The name of the pipeline run that trained the version."""
    run_id: str
    data: str
    """A hash of the game archives that the training run read."""
    archives: list[str]
    test_set: str
    """A hash of the games in the training run's test split."""
    keima: str
    """The release of Keima that trained the version."""
    code: str
    """A hash of the source code that the training run used."""
    commit: str
    settings: dict[str, str]
    history: list[Move]
    """A record of each time that the model's `champion` alias was moved, oldest first."""


def list_models() -> Iterator[Summary]:
    """Yield a summary of one version of each registered model.

    It is the version with the `champion` alias, or the latest version if none has that alias.
    """
    client, _ = open_experiment()
    page = client.search_registered_models()
    while True:
        for model in page:
            version = leading_version(client, model.name)
            if version and tags.WEIGHTS in version.tags:  # other programs may share the registry
                yield _summary(client, version)
        if not page.token:
            return
        page = client.search_registered_models(page_token=page.token)


def list_versions(name: str) -> list[Summary]:
    client, _ = open_experiment()
    found = client.search_model_versions(f"name = {existing_model(client, name).name!r}")
    return sorted((_summary(client, each) for each in found), key=lambda each: each.version)


def find_address(name: str) -> str:
    """Return the MLflow address, such as `models:/NAME/3`, of the model version that a user named.

    `name` is one of three things. It may be an address, with or without the `models:/`. It may be
    the folder of a model whose weights are registered. Or it may be the bare name of a registered
    model, which means its version with the `champion` alias, or else its latest version.
    """
    client, _ = open_experiment()
    if (file := Path(name, WEIGHTS)).is_file():
        if not (found := versions_with(client, path_digest(file))):
            raise KeimaError(f"No registered version has the weights in {name}.")
        return address_of(found[0])
    name = name.removeprefix("models:/")
    if "/" in name or "@" in name:
        return f"models:/{name}"
    if not (version := leading_version(client, existing_model(client, name).name)):
        raise KeimaError(f"{name} has no version.")
    return address_of(version)


def trace(address: str) -> Lineage:
    """Return what MLflow records of how the model version at `address` was trained.

    `address` is an MLflow model URI, such as `models:/NAME/3`.
    """
    client, _ = open_experiment()
    version = model_version(client, address)
    parent, archives = trained_in(client, version), list[str]()
    if parent:
        with tempfile.TemporaryDirectory() as folder:
            download_workspace_files(client, parent, Path(folder))
            if Path(folder, INPUTS).exists():
                archives = list(read_json(Path(folder, INPUTS)).get("data", {}))
    known = parent.data.tags if parent else {}
    return Lineage(
        _summary(client, version),
        run=parent.info.run_name if parent else "",
        run_id=parent.info.run_id if parent else "",
        data=known.get(tags.DATA, ""),
        archives=archives,
        test_set=known.get(tags.TEST_SET, ""),
        keima=known.get(tags.VERSION, ""),
        code=known.get(tags.CODE, ""),
        commit=known.get(tags.COMMIT, ""),
        settings=dict(sorted(parent.data.params.items())) if parent else {},
        history=history(client, version.name),
    )


def _summary(client: MlflowClient, version: ModelVersion) -> Summary:
    own = version.tags
    return Summary(
        name=version.name,
        version=int(version.version),
        # A search returns versions without their aliases.
        aliases=list(model_version(client, address_of(version)).aliases),
        board=board_of(client, version),
        stage=stage_of(client, version),
        created=datetime.fromtimestamp(version.creation_timestamp / 1000, UTC),
        weights=own.get(tags.WEIGHTS, ""),
        started_from=own.get(tags.START, ""),
        warning=own.get(tags.WARNING, ""),
        metrics={
            key.removeprefix(tags.METRIC): float(text)
            for key, text in sorted(own.items())
            if key.startswith(tags.METRIC)
        },
    )
