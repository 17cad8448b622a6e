"""What MLflow knows of a model's versions: their metrics, and where each came from."""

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
    """The facts of a version that a list of versions shows."""

    name: str
    version: int
    aliases: list[str]
    board: str
    stage: str
    created: datetime
    weights: str
    """The digest of the weights."""
    started_from: str
    warning: str
    metrics: dict[str, float]


@dataclass(frozen=True)
class Lineage:
    """A version with its origin. A text is empty where MLflow has no record of it."""

    summary: Summary
    run: str
    """The name of the pipeline run that trained the version."""
    run_id: str
    data: str
    """The digest of the games."""
    archives: list[str]
    test_set: str
    """The digest of the games in the test split."""
    keima: str
    """The release of Keima that trained the version."""
    code: str
    """The digest of the code."""
    commit: str
    settings: dict[str, str]
    history: list[Move]
    """The moves of the model's `champion` alias."""


def list_models() -> Iterator[Summary]:
    """Yield the champion of each registered model, or its latest version if it has no champion."""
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
    """Return the address of the version that a user's name refers to.

    That is an address with or without `models:/`, the folder of a model whose weights are
    registered, or a registered model's name, which means its champion or else its latest version.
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
    """Return the lineage of the version at an address."""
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
