"""Unattended retraining: add new games, train from the champion, and promote or refuse."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import path_digest, write_text
from keima.base.urls import without_login
from keima.data.archives import Source, find_sources, sgf_files
from keima.data.identity import identity
from keima.go.record import Record
from keima.go.sgf import read_sgf
from keima.models.registry.champions import champion
from keima.models.registry.connection import open_experiment
from keima.models.registry.store import tracking_uri
from keima.models.registry.versions import CHAMPION, registered_model
from keima.pipeline.workspace.games import new_games
from keima.pipeline.workspace.running import run_workspace
from keima.pipeline.workspace.scaffold import read_recipe
from keima.stages.table import DATA, OUT, PROMOTE, WORK, promoted_stage, start_key
from keima.stages.verdict import Verdict

_UNFINISHED = f"{WORK}/retraining"  # this file exists while a retraining has not ended


def retrain(root: Path, games: Sequence[Path]) -> Verdict | None:
    """Retrain a workspace's model with any new games, and return the `promote` stage's verdict.

    The result is None if the last verdict was reached with all these games. An interrupted
    retraining is continued. If a stage fails, SystemExit is raised with its status.
    """
    recipe = read_recipe(root)
    if not (model := recipe.promote.model):
        raise KeimaError(f"{root} promotes no model. Run `keima init --set promote.model=NAME`.")
    if recipe.graph == "zero":
        raise KeimaError("Self-play needs no new games. Raise `generations` with `keima run`.")
    last, marker = Verdict.find(root / OUT / PROMOTE), root / _UNFINISHED
    if last and last.model == model and not registered_model(open_experiment()[0], model):
        raise KeimaError(
            f"The MLflow store {without_login(tracking_uri())} lacks {model}, which this workspace "
            "trained. Set MLFLOW_TRACKING_URI and KEIMA_HOME as they were then."
        )
    has_news = has_unknown_game(root, new_games(root, games))
    is_judged = last and last.model == model and last.data == path_digest(root / DATA)
    if is_judged and not has_news and not marker.exists():
        return None

    overrides = []
    # A run that was interrupted after its verdict keeps its start, and only finishes.
    if (has_news or not is_judged) and champion(model):
        overrides.append(f"{start_key(promoted_stage(recipe))}=models:/{model}@{CHAMPION}")
    write_text(marker, "")
    if status := run_workspace(root, None, (), overrides, games if has_news else ()):
        raise SystemExit(status)
    marker.unlink()
    return Verdict.find(root / OUT / PROMOTE)


def has_unknown_game(root: Path, archives: dict[str, Path]) -> bool:
    """Return whether some archives have a game that is in none of the workspace's own."""
    found = _identities(Source(name, file) for name, file in archives.items())
    return bool(found and found - _identities(find_sources([root / DATA])))


def _identities(sources: Iterable[Source]) -> set[bytes]:
    files = (content for source in sources for _, content in sgf_files(source))
    return {identity(game) for file in files for game in read_sgf(file) if isinstance(game, Record)}
