"""Finding the games that a model was trained on.

A model's `model.json` has a hash of the pipeline output that the model was trained on. An output
with that hash is looked for beside the model's folder, and then in MLflow.
"""

from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import path_digest
from keima.base.progress import warn
from keima.data.identity import symmetric_identity
from keima.data.report import TRAINING_GAMES, read_training_games
from keima.data.store import MANIFEST, GameStore
from keima.models.resolve import PRETRAINED
from keima.networks.model_files import describe


def training_games(model: Path) -> set[str] | None:
    """Return a hash of each game that the model in this folder is known to have been trained on.

    The hashes are those of `symmetric_identity`, and the result is None if nothing is known. If the
    model was fine-tuned, the games of the original model are left out. Self-play games are left out
    too, except those of a value network, if they are still in the folder of its pipeline run.
    """
    data = describe(model).data
    if not data or model.is_relative_to(PRETRAINED):
        return None

    def learnt_from(stage: str) -> bool:
        output = model.parent / stage
        return output.is_dir() and path_digest(output) == data

    if learnt_from("sl-policy"):  # as the RL policy does
        return training_games(model.parent / "sl-policy")
    for stage in ("ingest", "ownership"):
        if learnt_from(stage):
            return _training_split(model.parent / stage)
    archives = _logged(data)
    if learnt_from("value-games"):
        return _training_split(model.parent / "value-games") | (archives or set())
    return archives


def _training_split(output: Path) -> set[str]:
    if (listing := output / TRAINING_GAMES).exists():
        return read_training_games(listing)
    stores = [GameStore(file.parent) for file in output.glob(f"*/{MANIFEST}")]
    return {symmetric_identity(game.record) for store in stores for game in store.games("train")}


def _logged(data: str) -> set[str] | None:
    from keima.models.registry.training_games import logged_training_games  # slow to import

    try:
        return logged_training_games(data)
    except KeimaError as error:
        warn(f"The model's training games could not be looked up. {error}")
        return None
