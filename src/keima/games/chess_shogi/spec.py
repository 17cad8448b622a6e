"""The definitions of chess and shogi, as implementations of the `GameSpec` interface."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from keima.games.chess_shogi import library
from keima.games.chess_shogi.chess import Chess
from keima.games.chess_shogi.planes import PositionEncoder
from keima.games.chess_shogi.position import MOVE_CAP, Position
from keima.games.chess_shogi.records import ending_of, write_csa, write_pgn
from keima.games.chess_shogi.shogi import Shogi
from keima.games.spec import GameSpec
from keima.go.record import Record

_MOST_SCATTERING_MOVES = 30


class ChessShogi(GameSpec[Position]):
    options = frozenset(
        {"network.history", "self_play.winning_lead", "self_play.few_pieces_share"}
        | {f"network.policy_head: {head}" for head in ("convolutional", "pointwise")}
    )

    def __init__(
        self,
        position: type[Position],
        protocol: str,
        file_type: str,
        write: Callable[[Record, str], str],
    ) -> None:
        self.position, self.name, self.size = position, position.name, position.size
        self.protocol, self.file_type, self._write = protocol, file_type, write
        self.move_planes = position.encoding

    def new_state(self, size: int = 0, komi: float = 0) -> Position:
        return self.position()

    def training_state(
        self, size: int, komi: float, settings: Any = None, rng: np.random.Generator | None = None
    ) -> Position:
        if not rng:
            return self.position()
        start = self.few_pieces(rng) if rng.random() < settings.few_pieces_share else ""
        return self.position(start, settings.move_cap or MOVE_CAP, settings.winning_lead)

    def few_pieces(self, rng: np.random.Generator) -> str:
        """Return the FEN of a random starting position with few pieces.

        Each side keeps a random share of its pieces, and then some random moves are played. The
        move number is random too. It is an input of the network, which would otherwise never see
        high move numbers if its training games are short.
        """
        while True:
            shares = rng.uniform(0, 0.6, 2)
            board = [
                piece if piece in ("K", "k") or rng.random() < shares[int(piece.isupper())] else ""
                for piece in self.position().board()
            ]
            state = self.position(self.position.arranged(board, int(rng.integers(MOVE_CAP))))
            for _ in range(rng.integers(_MOST_SCATTERING_MOVES)):
                if not state.is_over:
                    state.play(self.random_action(state, rng))
            if not state.is_over:
                return state.fen()

    def action_count(self, size: int) -> int:
        return len(self.position.encoding)

    def legal_actions(self, state: Position) -> list[int]:
        return state.legal_actions

    def encoder(self, name: str, planes: int | None = None, history: int = 1) -> PositionEncoder:
        return PositionEncoder(self.position, planes, history)

    def notation(self, state: Position, action: int) -> str:
        return state.text(action)

    def record(self, state: Position, black: str, white: str) -> Record:
        return replace(super().record(state, black, white), start=state.start)

    def replay(self, record: Record, moves: int | None = None) -> Position:
        return self.position(record.start).after(record.actions[:moves])

    def ending(self, record: Record) -> str:
        return ending_of(record, self.replay(record))

    def write(self, record: Record, comment: str = "") -> str:
        return self._write(record, comment)

    def check_installed(self) -> None:
        library.check_installed()


CHESS = ChessShogi(Chess, "uci", "pgn", write_pgn)
SHOGI = ChessShogi(Shogi, "usi", "csa", write_csa)
