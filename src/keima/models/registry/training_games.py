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
    """Look up in MLflow which recorded games a model was trained on.

    `output` is the hash of the stage output that the model learnt from. The result has an
    identifier for each game in the training split of the archives from which that output was made.
    It is None if MLflow has no list of those games.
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
    """Yield the ids of the MLflow runs of the `ingest` stage that a stage's output derives from.

    `output` is the hash of that output. `ingest` is the stage that reads the game archives, and may
    itself be the stage that made the output.
    """
    experiments = [each.experiment_id for each in client.search_experiments()]
    for run in client.search_runs(experiments, f"tags.`{tags.OUTPUT}` = '{output}'"):
        if (stage := run.data.tags.get(tags.STAGE)) == "ingest":
            yield run.info.run_id
            continue
        query = f"tags.`{tags.LINK}{stage}` = '{run.info.run_id}'"
        for parent in client.search_runs(experiments, query):
            if ingest := parent.data.tags.get(f"{tags.LINK}ingest"):
                yield ingest
