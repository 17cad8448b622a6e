"""The games and the starting model of a scheduled retraining on a cluster.

Each promoted model has a folder on the shared volume, in which its games accumulate as they do in
the workspace of `keima retrain`.
"""

from pathlib import Path
from urllib.parse import quote

from filelock import FileLock
from pydantic import BaseModel

from keima.base.errors import KeimaError
from keima.base.files import path_digest, write_text
from keima.pipeline.cluster.context import volume
from keima.pipeline.workspace.games import (
    add_games,
    check_archives,
    choose_games,
    copy_games,
    new_games,
)
from keima.pipeline.workspace.models import with_versions
from keima.stages.recipe import Recipe, changed
from keima.stages.table import DATA, promoted_stage, start_key

_ROUND = "round.json"


class _Round(BaseModel):
    """The latest retraining of a model. It is kept so that a retry starts from the same model."""

    data: str = ""
    """The digest of all the model's games."""
    asked: str = ""
    """The starting model that the recipe names, in whose place the champion is used."""
    start: str = ""
    has_ended: bool = False


def check_retrainable(recipe: Recipe) -> None:
    if not recipe.promote.model:
        raise KeimaError("A retraining promotes a model. Add --set promote.model=NAME.")
    if recipe.graph == "zero":
        raise KeimaError("Self-play needs no new games. Submit it with more `generations`.")


def next_round(recipe: Recipe, archives: Path) -> tuple[Recipe, Path] | None:
    """Add the new games in the folder `archives` to those of the model that `recipe` promotes.

    Return the recipe that starts from the champion, and the folder of all the games. The result is
    None if a retraining has already ended with these games.
    """
    from keima.models.registry.champions import champion  # MLflow is slow to import
    from keima.pipeline.workspace.retraining import has_unknown_game

    check_retrainable(recipe)
    root, key = _folder(recipe), start_key(promoted_stage(recipe))
    with FileLock(root / "lock"):
        if not (root / DATA).exists():
            first = choose_games(root, recipe, [archives])
            check_archives(first)
            copy_games(root, first)
        elif any(archives.iterdir()) and has_unknown_game(root, new := new_games(root, [archives])):
            add_games(root, new)
        last, data = _read(root), path_digest(root / DATA)
        asked = recipe.section(key)
        if last.data != data or (last.asked != asked and not last.has_ended):
            start = with_versions(recipe, {}).section(key)
            if version := champion(model := str(recipe.promote.model)):
                start = f"models:/{model}/{version}"
            last = _Round(data=data, asked=asked, start=start)
            write_text(root / _ROUND, last.model_dump_json())
    return None if last.has_ended else (changed(recipe, {key: last.start}), root / DATA)


def end_round(recipe: Recipe, data: str) -> None:
    """Record that a retraining has ended with the games whose digest is `data`."""
    root = _folder(recipe)
    with FileLock(root / "lock"):
        if (last := _read(root)).data == data:
            last.has_ended = True
            write_text(root / _ROUND, last.model_dump_json())


def _folder(recipe: Recipe) -> Path:
    return volume() / "retraining" / f"model-{quote(str(recipe.promote.model), safe='')}"


def _read(root: Path) -> _Round:
    file = root / _ROUND
    return _Round.model_validate_json(file.read_bytes()) if file.exists() else _Round()
