"""The wrapper through which MLflow loads and serves a registered model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keima.base.errors import KeimaError
from keima.games import find_game
from keima.go.coordinates import from_vertex
from keima.go.sgf import Rejection, read_sgf
from keima.models.model import Model
from keima.models.registry.mlmodel import RefusedRowError


class _Served:
    def __init__(self, model: Model) -> None:
        self._model, self._game = model, find_game(model.description.game)

    def predict(self, table: pd.DataFrame, params: Mapping[str, Any]) -> pd.DataFrame:
        """Return a row of predictions for each entry in the table's `game` column.

        An entry is the text of an SGF file, or moves separated by spaces, such as "D4 C3". For
        moves, `params` gives the board size and the komi. If an entry cannot be used, the error
        names the index of its row.
        """
        names, rows = self._model.description.outputs, []
        for index, text in table["game"].items():
            try:
                state = self._state(text, params["size"], params["komi"])
                prediction = self._model.predict([state])
            except (KeimaError, ValueError) as error:
                raise RefusedRowError(f"The row at index {index} is refused. {error}") from None
            rows.append([np.asarray(getattr(prediction, name)[0]).tolist() for name in names])
        return pd.DataFrame(rows, table.index, names)

    def _state(self, text: str | None, size: int, komi: float) -> Any:
        if not isinstance(text, str):
            raise KeimaError("It has no game. For the empty board, give an empty string.")
        if self._game.name == "go" and "(" in text:
            record = next(read_sgf(text.encode()), Rejection("not SGF"))
            if isinstance(record, Rejection):
                raise KeimaError(f"Cannot use the game: {record.reason}. {record.detail}".strip())
            return record.replay()
        state = self._game.new_state(size, komi)
        for number, move in enumerate(text.split(), 1):
            try:
                state.play(self._action(state, move))
            except ValueError as error:
                raise KeimaError(f"Cannot play move {number}, {move!r}: {error}.") from None
        return state

    def _action(self, state: Any, move: str) -> int:
        if self._game.name == "go":
            return from_vertex(move, state.size)
        legal = {self._game.notation(state, a): a for a in self._game.legal_actions(state)}
        if move not in legal:
            raise ValueError(f"the legal moves are {', '.join(legal)}")
        return legal[move]


def _load_pyfunc(folder: str) -> _Served:
    """Load the model for serving. MLflow requires this function's name."""
    return _Served(Model(Path(folder)))
