"""The rules of chess. Threefold repetition and the fifty-move rule draw a game automatically."""

import re
from collections.abc import Sequence
from functools import cache
from types import MappingProxyType
from typing import Any

from keima.games.chess_shogi import library
from keima.games.chess_shogi.actions import Actions, Plane, queen_planes
from keima.games.chess_shogi.position import Position
from keima.go import WHITE

_KNIGHT = ((-2, 1), (-1, 2), (1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1))
_PLANES = [
    *queen_planes(8),
    *(Plane(*jump) for jump in _KNIGHT),
    *(Plane(-1, columns, piece) for piece in "nbr" for columns in (-1, 0, 1)),
]
_FEN = re.compile(r"(\S+) ([wb]) (-|[KQkq]{1,4}) (-|[a-h][36])(?: (\d{1,6}) (\d{1,6}))?", re.ASCII)
_HOMES = {"K": "e1 h1", "Q": "e1 a1", "k": "e8 h8", "q": "e8 a8"}
_NAMES = [f"{file}{rank}" for rank in "87654321" for file in "abcdefgh"]


class Chess(Position):
    """A chess position.

    Castling is encoded as a king's move of two squares. A pawn's move to the last rank promotes to
    a queen, unless the action names a knight, a bishop or a rook.
    """

    name, size, first = "chess", 8, WHITE
    standard = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
    pieces = MappingProxyType({"P": 1, "N": 3, "B": 3, "R": 5, "Q": 9, "K": 0})
    holdings, most_repeats = "KQ", 2
    encoding = Actions(8, _PLANES, mirrors_files=False)

    def text(self, action: int) -> str:
        origin, target, mark = self.encoding.decode(action, self.is_second)
        promotes = _NAMES[target][1] in "18" and self.board()[origin] in "Pp"
        return _NAMES[origin] + _NAMES[target] + (mark or ("q" if promotes else ""))

    def san(self, action: int) -> str:
        """Return a legal action in standard algebraic notation, as PGN writes it."""
        return str(self._state(self._keys[-1]).action_to_string(self._library_action(action)))

    def fen(self) -> str:
        return f"{self._keys[-1]} {self._quiet_moves} {(self._moves_before + self.turn) // 2 + 1}"

    @classmethod
    def arranged(cls, board: Sequence[str], moves_before: int) -> str:
        return f"{cls._rows(board)} {'wb'[moves_before % 2]} - - 0 {moves_before // 2 + 1}"

    @classmethod
    def _read(cls, fen: str) -> tuple[str, int, int]:
        """Parse a FEN into (the FEN without its counters, the halfmove clock, the plies played).

        Castling and en passant rights are dropped if the pieces' places make them impossible.
        """
        if not (fields := _FEN.fullmatch(fen)):
            raise ValueError("it is not a valid FEN")
        _, side, rights, passed, quiet_moves, number = fields.groups("0")
        board = cls._squares(fen)
        if {"P", "p"} & {*board[:8], *board[-8:]}:
            raise ValueError("a pawn is on the first or last rank")
        on = dict(zip(_NAMES, board, strict=True))
        rights = "".join(
            right
            for right, homes in _HOMES.items()
            if right in rights
            and "".join(on[home] for home in homes.split()) == ("KR" if right.isupper() else "kr")
        )
        ranks, pawn = ("765", "p") if side == "w" else ("234", "P")
        if passed[1:] != ranks[1] or [on[passed[0] + rank] for rank in ranks] != ["", "", pawn]:
            passed = "-"
        key, _ = cls._key_of(cls._state(f"{cls._rows(board)} {side} {rights or '-'} {passed}"))
        return key, int(quiet_moves), 2 * max(int(number) - 1, 0) + (side == "b")

    @classmethod
    def _state(cls, key: str) -> Any:
        return library.load("chess")[0].new_initial_state(f"{key} 0 1")

    @classmethod
    def _key_of(cls, state: Any) -> tuple[str, bool]:
        key, quiet_moves, _ = str(state).rsplit(" ", 2)
        return key, quiet_moves == "0"

    @classmethod
    @cache
    def _own_actions(cls, is_second: bool) -> Sequence[int]:
        """Return a list that maps OpenSpiel's number for each move to Keima's number for it.

        Both encodings are relative to the side to move, so `is_second` is unused.
        """
        game, helpers = library.load("chess")
        board, actions = game.new_initial_state().board(), []
        marks = {helpers.KNIGHT: "n", helpers.BISHOP: "b", helpers.ROOK: "r"}
        for theirs in range(game.num_distinct_actions()):
            move = helpers.action_to_move(theirs, board)
            origin, target = ((7 - at.y) * 8 + at.x for at in (move.from_square, move.to_square))
            actions.append(
                cls.encoding.encode(origin, target, marks.get(move.promotion_type, "")) or 0
            )
        return actions

    @classmethod
    def _held(cls, key: str) -> list[int]:
        rights = key.split(" ")[2]
        return [right in rights for right in _HOMES]

    @property
    def _is_stopped(self) -> bool:
        return self._repeats >= self.most_repeats or self._quiet_moves >= 100

    def _ending_without_moves(self, library_board: Any) -> str:
        could_move = library_board.has_legal_moves()
        return "checkmate" if self.outcome() else "dead_position" if could_move else "stalemate"
