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


class _Served:
    def __init__(self, model: Model) -> None:
        self._model, self._game = model, find_game(model.description.game)

    def predict(self, table: pd.DataFrame, params: Mapping[str, Any]) -> pd.DataFrame:
        """Return a row of predictions for each entry in the table's `game` column.

        An entry is SGF, or a list of moves separated by spaces. For a list of moves, `params` gives
        the board size and the komi.
        """
        names, rows = self._model.description.outputs, []
        for text in table["game"]:
            prediction = self._model.predict([self._state(text, params["size"], params["komi"])])
            rows.append([np.asarray(getattr(prediction, name)[0]).tolist() for name in names])
        return pd.DataFrame(rows, table.index, names)

    def _state(self, text: str, size: int, komi: float) -> Any:
        if self._game.name == "go" and "(" in text:
            record = next(read_sgf(text.encode()), Rejection("not SGF"))
            if isinstance(record, Rejection):
                raise KeimaError(f"Cannot use the game: {record.reason}. {record.detail}".strip())
            return record.replay()
        state = self._game.new_state(size, komi)
        for move in text.split():
            if self._game.name == "go":
                state.play(from_vertex(move, size))
                continue
            legal = {self._game.notation(state, a): a for a in self._game.legal_actions(state)}
            if move not in legal:
                raise KeimaError(f"{move!r} is illegal. The moves are {', '.join(legal)}.")
            state.play(legal[move])
        return state


def _load_pyfunc(folder: str) -> _Served:
    """Load the model for serving. MLflow requires this function's name."""
    return _Served(Model(Path(folder)))
