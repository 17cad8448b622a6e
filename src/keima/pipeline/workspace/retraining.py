"""Unattended retraining: add new games, train from the champion, and promote or refuse."""

from collections.abc import Sequence
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import path_digest
from keima.data.store import GameStore
from keima.models.registry.champions import champion
from keima.models.registry.versions import CHAMPION
from keima.pipeline.workspace.games import new_games
from keima.pipeline.workspace.running import run_workspace
from keima.pipeline.workspace.scaffold import read_recipe
from keima.stages.table import DATA, OUT, PROMOTE, promoted_stage, start_key
from keima.stages.verdict import Verdict


def retrain(root: Path, games: Sequence[Path]) -> Verdict | None:
    """Retrain a workspace's model with any new games, and return the verdict of `promote`.

    The result is None if the last verdict was reached with all these games. An interrupted
    retraining is continued. If a stage fails, SystemExit is raised with its status.
    """
    recipe = read_recipe(root)
    if not (model := recipe.promote.model):
        raise KeimaError(f"{root} promotes no model. Run `keima init --set promote.model=NAME`.")
    if recipe.graph == "zero":
        raise KeimaError("Self-play needs no new games. Raise `generations` with `keima run`.")
    last = Verdict.find(root / OUT / PROMOTE)
    if last and not new_games(root, games) and last.data == path_digest(root / DATA):
        return None

    key = start_key(promoted_stage(recipe))
    from_champion = [f"{key}=models:/{model}@{CHAMPION}"] if champion(model) else []
    if last:  # the new archives may only repeat games that are known
        _run(root, games, from_champion, until="ingest")
        if len(GameStore(root / OUT / "ingest/games")) == last.known_games:
            return None
    _run(root, games, from_champion)
    return Verdict.find(root / OUT / PROMOTE)


def _run(root: Path, games: Sequence[Path], overrides: list[str], until: str | None = None) -> None:
    if status := run_workspace(root, None, (), overrides, games, until):
        raise SystemExit(status)
