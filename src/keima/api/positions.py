"""Searching one Go position with any model, from Python."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from keima.api.environment import temporary_environment
from keima.base.plugins import allow_plugin
from keima.go import Game
from keima.go.coordinates import to_vertex
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.models.resolve import SHIPPED
from keima.players.analysis.positions import SCORED_MOVES, Analyser, PositionResult
from keima.players.parsing import check_key, make_player

_SIMULATIONS = 400


@dataclass(frozen=True, eq=False)
class SearchSummary:
    """The result of searching one position. Its values and scores are for the side to move."""

    move: str
    """The best move, such as D4 or pass."""
    value: float
    """The expected outcome after the best move, from -1 for a loss to 1 for a win."""
    score: float
    """The expected lead after the best move, in points after komi."""
    candidates: pd.DataFrame = field(repr=False)
    """The moves that the search visited, best first, indexed by `move`.

    The columns are `action`, `visits`, `prior`, `value`, `score` and `pv`, the principal variation.
    """


def search(
    game: Game, model: str | Path = SHIPPED, *, plugins: Sequence[str] = (), **keys: Any
) -> SearchSummary:
    """Search the current position of `game`, and return the best move and the other candidates.

    `model` is a model's folder, an MLflow address such as `models:/NAME@ALIAS`, or `shipped` for
    the pretrained models. `keys` are search settings, named as for the `alphago` player on the
    command line, such as `sims=100` or `seconds=2`. With neither of those two, the search makes 400
    simulations. `plugins` names, as `module:name`, any code from outside Keima that the model is
    allowed to import.
    """
    for key in keys:
        check_key(key)
    budget = {} if "seconds" in keys else {"sims": _SIMULATIONS}
    # Tromp-Taylor rules score by area with the komi as it is given, as a `Game` does.
    state = MatchState.of(Record.of(game), "tromp-taylor")
    with temporary_environment():
        for name in plugins:
            allow_plugin(name)
        spec = make_player(
            "alphago", {"name": "The search", "from": model} | budget | keys, {}, game.size
        )
        analyser = Analyser.of(spec, game.size)
        found = analyser.search(state)
    candidates = _candidates(found)
    if not analyser.predicts_score:
        candidates.loc[candidates.index[SCORED_MOVES:], "score"] = math.nan
    move = to_vertex(found.moves[0].action, game.size)
    return SearchSummary(move, found.value, found.score, candidates)


def _candidates(found: PositionResult) -> pd.DataFrame:
    rows = []
    for move in found.moves:
        if move.visits:
            line = [to_vertex(action, found.game.size) for action in move.pv]
            figures = move.action, move.visits, move.prior, move.value, move.score
            rows.append((line[0], *figures, " ".join(line)))
    columns = ["move", "action", "visits", "prior", "value", "score", "pv"]
    return pd.DataFrame(rows, columns=columns).set_index("move")
