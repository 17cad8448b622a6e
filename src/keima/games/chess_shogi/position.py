"""What chess and shogi share: a position with its past, as Zero's search and players use it."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Self

from keima.games.chess_shogi.actions import Actions
from keima.games.spec import ADJUDICATED
from keima.go import BLACK, WHITE

HISTORY, MOVE_CAP = 8, 512


class Position(ABC):
    """A `State` of chess or shogi. A move is half of a chess move.

    A *key* is a FEN or SFEN without its counters. A *frame* is all that the planes show of one
    moment, as bytes: each square's piece, from 1 in the order of `pieces` and then the second
    player's; each side's `holdings`; repetitions; whether the second player moves; half the moves
    played; and the moves without progress.
    """

    name: ClassVar[str]
    size: ClassVar[int]
    standard: ClassVar[str]
    """The usual start."""
    first: ClassVar[int]
    """The colour that moves first from there, whose pieces are capitals."""
    pieces: ClassVar[Mapping[str, int]]
    """Each with its worth in pawns."""
    holdings: ClassVar[str]
    """What a side has besides: its rights to castle, or its hand."""
    most_repeats: ClassVar[int]
    """The game ends when a position has been seen so often before."""
    encoding: ClassVar[Actions]

    def __init__(
        self, start: str = "", move_cap: int = MOVE_CAP, winning_lead: int | None = None
    ) -> None:
        """Raise ValueError for a start that no game could have.

        At the cap the game is drawn, unless a side is `winning_lead` pawns ahead.
        """
        key, self._quiet_moves, self._moves_before = self._read(start or self.standard)
        self.start, self._move_cap, self._winning_lead = start, move_cap, winning_lead
        self.actions: tuple[int, ...] = ()
        self._keys: tuple[str, ...] = ()
        self._frames: tuple[bytes, ...] = ()
        self._arrive(key, self._still_frame(key))
        self._check_kings()

    @property
    def turn(self) -> int:
        return len(self.actions)

    @property
    def is_second(self) -> bool:
        """The second player is to move, so the board is flipped."""
        return bool(self._moves_before + len(self.actions) & 1)

    @property
    def to_move(self) -> int:
        return BLACK + WHITE - self.first if self.is_second else self.first

    @property
    def legal_actions(self) -> list[int]:
        return _node(type(self), self._keys[-1]).actions

    @property
    def is_over(self) -> bool:
        return not self.legal_actions or self._is_stopped or len(self.actions) >= self._move_cap

    def outcome(self) -> float:
        """Of a finished game, for the side to move."""
        if not self.legal_actions:
            return _node(type(self), self._keys[-1]).outcome
        if self._is_stopped:
            return self._stopped_outcome()
        lead = self.material_lead()
        is_won = self._winning_lead and abs(lead) >= self._winning_lead
        return math.copysign(ADJUDICATED, lead) if is_won else 0.0

    def ending(self) -> str:
        """Why the rules end the game here, or "" if they do not."""
        if not self.legal_actions:
            return self._ending_without_moves(self._state(self._keys[-1]).board())
        if self._repeats >= self.most_repeats:
            return "repetition"
        return "fifty_moves" if self._is_stopped else ""

    def play(self, action: int) -> None:
        """Raise ValueError for an illegal action. Play may go on after a draw by the counters."""
        key, frame, is_progress = _step(type(self), self._keys[-1], action)
        self._quiet_moves = 0 if is_progress else self._quiet_moves + 1
        self.actions += (action,)
        self._arrive(key, frame)

    def after(self, actions: Sequence[int], /) -> Self:
        position = object.__new__(type(self))
        position.__dict__.update(self.__dict__)
        for action in actions:
            position.play(action)
        return position

    def frames(self, history: int) -> bytes:
        """The latest first, and zeros before the start."""
        return b"".join(self._frames[:history]).ljust(history * self.frame_length(), b"\0")

    @classmethod
    def frame_length(cls) -> int:
        return cls.size**2 + 2 * len(cls.holdings) + 4

    def board(self) -> list[str]:
        """Each square's piece as a FEN writes it, or "", from the first player's top left."""
        return self._squares(self._keys[-1])

    def material_lead(self) -> int:
        """In pawns, for the side to move."""
        owned = filter(None, [*self.board(), *self.hand()])
        lead = sum(self.pieces[p.upper()] * (1 if p.isupper() else -1) for p in owned)
        return -lead if self.is_second else lead

    def hand(self) -> list[str]:
        """The pieces in both sides' hands."""
        return []

    def may_declare(self) -> bool:
        """The side to move may claim a win."""
        return False

    def parse(self, move: str) -> int:
        """The action of a move as UCI or USI write it. Raise ValueError unless it is legal."""
        for action in self.legal_actions:
            if self.text(action) == move:
                return action
        raise ValueError(f"{move!r} is no legal move")

    @abstractmethod
    def text(self, action: int) -> str:
        """A legal action, as UCI or USI write it."""

    @abstractmethod
    def fen(self) -> str:
        """Or SFEN."""

    @classmethod
    @abstractmethod
    def arranged(cls, board: Sequence[str], moves_before: int) -> str:
        """The FEN of these squares, with nothing held."""

    @classmethod
    @abstractmethod
    def _read(cls, fen: str) -> tuple[str, int, int]:
        """Its key, the moves without progress, and all moves before it."""

    @classmethod
    @abstractmethod
    def _state(cls, key: str) -> Any:
        """The library's state, with no past."""

    @classmethod
    @abstractmethod
    def _key_of(cls, state: Any) -> tuple[str, bool]:
        """And whether the one move that the state has played counts as progress."""

    @classmethod
    @abstractmethod
    def _own_actions(cls, is_second: bool) -> Sequence[int]:
        """By the library's actions."""

    @classmethod
    @abstractmethod
    def _held(cls, key: str) -> list[int]:
        """How many of each holding the first player has, and then the second."""

    @abstractmethod
    def _ending_without_moves(self, library_board: Any) -> str: ...

    @classmethod
    def _state_for_moves(cls, key: str) -> Any:
        return cls._state(key)

    @property
    def _is_stopped(self) -> bool:
        return self._repeats >= self.most_repeats

    def _stopped_outcome(self) -> float:
        return 0.0

    def _library_action(self, action: int) -> int:
        node = _node(type(self), self._keys[-1])
        return node.library_actions[node.actions.index(action)]

    def _arrive(self, key: str, still_frame: bytes) -> None:
        self._repeats: int = self._keys.count(key)
        self._keys += (key,)
        moves = self._moves_before + len(self.actions)
        counters = (
            min(self._repeats, 9),
            moves & 1,
            min(moves // 2, 255),
            min(self._quiet_moves, 255),
        )
        self._frames = (still_frame + bytes(counters), *self._frames[: HISTORY - 1])

    def _check_kings(self) -> None:
        king = self.board().index("K" if self.is_second else "k")
        if any(self.encoding.decode(a, self.is_second)[1] == king for a in self.legal_actions):
            raise ValueError("the side that has just moved is in check")

    @classmethod
    def _squares(cls, key: str) -> list[str]:
        """Raise ValueError for a board of another shape, or with other pieces or kings."""
        rows = [
            [
                piece
                for run, one in re.findall(r"([1-9])|(\+?.)", row)
                for piece in _spread(run, one)
            ]
            for row in key.partition(" ")[0].split("/")
        ]
        squares = [piece for row in rows for piece in row]
        if [len(row) for row in rows] != [cls.size] * cls.size:
            raise ValueError(f"the board is not {cls.size} by {cls.size}")
        if unknown := set(squares).difference(_codes(cls)):
            raise ValueError(f"{min(unknown)!r} is no piece")
        if squares.count("K") != 1 or squares.count("k") != 1:
            raise ValueError("each side needs one king")
        return squares

    @classmethod
    def _rows(cls, board: Sequence[str]) -> str:
        rows = (
            "".join(p or "." for p in board[n:][: cls.size]) for n in range(0, len(board), cls.size)
        )
        return re.sub(r"\.+", lambda run: str(len(run[0])), "/".join(rows))

    @classmethod
    def _still_frame(cls, key: str) -> bytes:
        """The part of a frame that follows from the key."""
        board = key.partition(" ")[0]
        if "+" in board:
            board = re.sub(r"\+.", lambda piece: chr(_codes(cls)[piece[0]]), board)
        return board.translate(_translation(cls)).encode() + bytes(cls._held(key))


class _Node(NamedTuple):
    actions: list[int]
    library_actions: list[int]
    outcome: float


# A search replays its paths from the root, and so asks for the same few positions many times.
@lru_cache(maxsize=1 << 13)
def _node(kind: type[Position], key: str) -> _Node:
    state, is_second = kind._state_for_moves(key), key.split(" ")[1] != kind.standard.split(" ")[1]
    theirs, own = state.legal_actions(), kind._own_actions(is_second)
    outcome = 0.0 if theirs else state.returns()[is_second != (kind.first == WHITE)]
    return _Node([own[action] for action in theirs], theirs, outcome)


@lru_cache(maxsize=1 << 16)
def _step(kind: type[Position], key: str, action: int) -> tuple[str, bytes, bool]:
    node, state = _node(kind, key), kind._state(key)
    if action not in node.actions:
        raise ValueError(f"action {action} is illegal")
    state.apply_action(node.library_actions[node.actions.index(action)])
    key, is_progress = kind._key_of(state)
    return key, kind._still_frame(key), is_progress


@lru_cache
def _codes(kind: type[Position]) -> dict[str, int]:
    pieces = ["", *kind.pieces, *map(str.lower, kind.pieces)]
    return {piece: code for code, piece in enumerate(pieces)}


@lru_cache
def _translation(kind: type[Position]) -> dict[int, str]:
    letters = {piece: chr(code) for piece, code in _codes(kind).items() if len(piece) == 1}
    return str.maketrans(letters | {str(n): "\0" * n for n in range(1, 10)} | {"/": ""})


def _spread(run: str, piece: str) -> list[str]:
    return [""] * int(run) if run else [piece]
