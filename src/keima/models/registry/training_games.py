"""Finding the games that a model was trained on, among the runs in MLflow."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from keima.data.report import TRAINING_GAMES, read_training_games
from keima.models.registry import tags
from keima.models.registry.connection import open_experiment, unreachable


def logged_training_games(output: str) -> set[str] | None:
    """Return the archives' training games that went into the stage output with this digest.

    The result is None if MLflow has no list of them.
    """
    if not re.fullmatch("[0-9a-f]+", output):  # it comes from a model's file, and goes into a query
        return None
    client, _ = open_experiment()
    try:
        for run in _ingest_runs(client, output):
            if any(file.path == TRAINING_GAMES for file in client.list_artifacts(run)):
                with tempfile.TemporaryDirectory() as scratch:
                    file = client.download_artifacts(run, TRAINING_GAMES, scratch)
                    return read_training_games(Path(file))
    except (MlflowException, OSError) as error:
        raise unreachable(error) from error
    return None


def _ingest_runs(client: MlflowClient, output: str) -> Iterator[str]:
    """Yield the ids of the ingest runs that made an output, or that it was made from."""
    experiments = [each.experiment_id for each in client.search_experiments()]
    for run in client.search_runs(experiments, f"tags.`{tags.OUTPUT}` = '{output}'"):
        if (stage := run.data.tags.get(tags.STAGE)) == "ingest":
            yield run.info.run_id
            continue
        query = f"tags.`{tags.LINK}{stage}` = '{run.info.run_id}'"
        for parent in client.search_runs(experiments, query):
            if ingest := parent.data.tags.get(f"{tags.LINK}ingest"):
                yield ingest
