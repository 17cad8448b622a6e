"""The rules of shogi, in which Black moves first.

A position that occurs four times is a draw, unless one side gave perpetual check, and so loses.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from types import MappingProxyType
from typing import Any

from keima.games.chess_shogi import library
from keima.games.chess_shogi.actions import Actions, Plane, queen_planes
from keima.games.chess_shogi.position import Position
from keima.go import BLACK

_SET = {"P": 18, "L": 4, "N": 4, "S": 4, "G": 4, "B": 2, "R": 2}
_WORTH = {"P": 1, "L": 3, "N": 4, "S": 5, "G": 6, "B": 8, "R": 10, "K": 0}
_PROMOTED = {"+P": 7, "+L": 6, "+N": 6, "+S": 6, "+B": 10, "+R": 12}
_STEPS = [*queen_planes(9), Plane(-2, -1), Plane(-2, 1)]
_PLANES = [
    *_STEPS,
    *(Plane(step.rows, step.columns, "+") for step in _STEPS),
    *(Plane(0, 0, piece) for piece in _SET),
]
_SFEN = re.compile(r"(\S+) ([bw]) (-|(?:\d{0,2}[PLNSGBRplnsgbr])+)(?: (\d{1,6}))?", re.ASCII)
NAMES = [f"{file}{rank}" for rank in "abcdefghi" for file in "987654321"]


class Shogi(Position):
    name, size, first = "shogi", 9, BLACK
    standard = "lnsgkgsnl/1r5b1/ppppppppp/9/9/9/PPPPPPPPP/1B5R1/LNSGKGSNL b - 1"
    pieces = MappingProxyType(_WORTH | _PROMOTED)
    holdings, most_repeats = "".join(_SET), 3
    encoding = Actions(9, _PLANES, mirrors_files=True)

    def text(self, action: int) -> str:
        origin, target, mark = self.encoding.decode(action, self.is_second)
        return f"{mark}*{NAMES[target]}" if mark in _SET else NAMES[origin] + NAMES[target] + mark

    def fen(self) -> str:
        return f"{self._keys[-1]} {self._moves_before + self.turn + 1}"

    def hand(self) -> list[str]:
        return _in_hand(self._keys[-1].split(" ")[2])

    def may_declare(self) -> bool:
        """Return whether the side to move may declare a win by the 27-point rule.

        Besides having the points, it must have its king and ten other pieces in the opponent's
        camp, and must not be in check.
        """
        camp = self.board()[-27:] if self.is_second else self.board()[:27]
        there, held = (
            [piece[-1].upper() for piece in pieces if piece and piece.islower() == self.is_second]
            for pieces in (camp, self.hand())
        )
        points = sum(5 if piece in "BR" else piece != "K" for piece in there + held)
        has_entered = "K" in there and len(there) > 10 and points >= 28 - self.is_second
        return has_entered and not self._state(self._keys[-1]).in_check()

    @classmethod
    def arranged(cls, board: Sequence[str], moves_before: int) -> str:
        return f"{cls._rows(board)} {'bw'[moves_before % 2]} - {moves_before + 1}"

    @classmethod
    def _read(cls, fen: str) -> tuple[str, int, int]:
        """Parse an SFEN into (the SFEN without its move number, 0, the plies played).

        The plies are adjusted to be odd when White is to move, even in a handicap game, where White
        moves first. The 0 stands for chess's halfmove clock, which shogi lacks.
        """
        if not (fields := _SFEN.fullmatch(fen)):
            raise ValueError("it is not a valid SFEN")
        _, side, hand, number = fields.groups("1")
        board = cls._squares(fen)
        counts = Counter(piece[-1:].upper() for piece in [*board, *_in_hand(hand)])
        if any(counts[piece] > most for piece, most in _SET.items()):
            raise ValueError("it has more pieces than a set")
        key, _ = cls._key_of(cls._state(f"{cls._rows(board)} {side} {hand}"))
        return key, 0, max(int(number) - 1, 0) // 2 * 2 + (side == "w")

    @classmethod
    def _state(cls, key: str) -> Any:
        return library.load("shogi")[0].new_initial_state(f"{key} 1")

    @classmethod
    def _state_for_moves(cls, key: str) -> Any:
        """Return the OpenSpiel state from which to generate the legal moves of the SFEN `key`.

        OpenSpiel may count the opponent's pieces in hand towards a win by an entering king, and
        then offers no moves. In that case, the state is built without those pieces.
        """
        if not (state := cls._state(key)).is_terminal():
            return state
        board, side, hand = key.split(" ")
        own = re.sub(r"\d*[a-z]" if side == "b" else r"\d*[A-Z]", "", hand)
        return cls._state(f"{board} {side} {own or '-'}")

    @classmethod
    def _key_of(cls, state: Any) -> tuple[str, bool]:
        return str(state).rpartition(" ")[0], True

    @classmethod
    @cache
    def _own_actions(cls, is_second: bool) -> Sequence[int]:
        """Return a list that maps OpenSpiel's number for each move to Keima's number for it.

        OpenSpiel reads a move's piece from its origin square, so the moves are decoded on a board
        with a piece on every square.
        """
        game, helpers = library.load("shogi")
        board, actions = game.new_initial_state(cls.arranged(["R"] * 81, 0)).board(), []
        names = NAMES[::-1] if is_second else NAMES
        squares = {name: square for square, name in enumerate(names)}
        for theirs in range(game.num_distinct_actions()):
            text = helpers.action_to_move(theirs, board).to_string()
            target = squares[text[2:4]]
            origin, mark = (target, text[0]) if "*" in text else (squares[text[:2]], text[4:])
            actions.append(cls.encoding.encode(origin, target, mark) or 0)
        return actions

    @classmethod
    def _held(cls, key: str) -> list[int]:
        return _held(key.rpartition(" ")[2])

    def _stopped_outcome(self) -> float:
        """Return the outcome of a repetition, which is a draw unless it was by perpetual check.

        A side loses if it gave check with every move since the position first arose.
        """
        since = self._keys[self._keys.index(self._keys[-1]) + 1 :][::-1]
        checks = [self._state(key).in_check() for key in since]
        return float(all(checks[::2]) - all(checks[1::2]))

    def _ending_without_moves(self, library_board: Any) -> str:
        return "impasse" if library_board.has_legal_moves(False) else "checkmate"


def _in_hand(hand: str) -> list[str]:
    counted = re.findall(r"(\d*)([A-Za-z])", hand)
    return [piece for count, piece in counted for _ in range(int(count or 1))]


@lru_cache(maxsize=1 << 12)
def _held(hand: str) -> list[int]:
    pieces = _in_hand(hand)
    return [pieces.count(piece) for piece in Shogi.holdings + Shogi.holdings.lower()]
