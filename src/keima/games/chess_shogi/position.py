"""The base class of chess and shogi positions, with the recent history that a network reads."""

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
    """A position of chess or shogi, with the moves that led to it. A move here is one ply.

    A *key* is a position's FEN (in shogi, its SFEN) without the move counters.

    A *frame* is one position as bytes, from which a network's input planes are built. It starts
    with each square's piece, numbered from 1 in the order of `pieces`, with the second player's
    pieces after the first player's. Then come each side's castling rights or pieces in hand, the
    number of repetitions, whether the second player is to move, half the number of moves played,
    and chess's count of moves since a capture or a pawn move.
    """

    name: ClassVar[str]
    size: ClassVar[int]
    standard: ClassVar[str]
    """The FEN of the standard starting position."""
    first: ClassVar[int]
    """The colour that moves first. A FEN writes this side's pieces in upper case."""
    pieces: ClassVar[Mapping[str, int]]
    """Each piece's material value, in pawns."""
    holdings: ClassVar[str]
    """The letters of what a side can hold apart from its pieces on the board.

    In chess they are its castling rights, "KQ". In shogi they are the pieces it can have in hand.
    """
    most_repeats: ClassVar[int]
    """How often a position must have occurred before for the game to end when it occurs again."""
    encoding: ClassVar[Actions]

    def __init__(
        self, start: str = "", move_cap: int = MOVE_CAP, winning_lead: int | None = None
    ) -> None:
        """Start from the FEN or SFEN `start`, or the usual position. Raise ValueError if invalid.

        After `move_cap` plies the game ends in a draw. If `winning_lead` is given, a side that then
        leads in material by at least that many pawns wins instead.
        """
        key, self._quiet_moves, self._moves_before = self._read(start or self.standard)
        self.start, self._move_cap, self._winning_lead = start, move_cap, winning_lead
        self.actions: tuple[int, ...] = ()
        self._keys: tuple[str, ...] = ()
        self._frames: tuple[bytes, ...] = ()
        self._push(key, self._key_frame(key))
        self._check_kings()

    @property
    def turn(self) -> int:
        return len(self.actions)

    @property
    def is_second(self) -> bool:
        """Whether the second player is to move, in which case the board is flipped for encoding."""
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
        """Return the result of a finished game, for the side to move."""
        if not self.legal_actions:
            return _node(type(self), self._keys[-1]).outcome
        if self._is_stopped:
            return self._stopped_outcome()
        lead = self.material_lead()
        is_won = self._winning_lead and abs(lead) >= self._winning_lead
        return math.copysign(ADJUDICATED, lead) if is_won else 0.0

    def ending(self) -> str:
        """Return the reason why the rules end the game here, or "" if they do not."""
        if not self.legal_actions:
            return self._ending_without_moves(self._state(self._keys[-1]).board())
        if self._repeats >= self.most_repeats:
            return "repetition"
        return "fifty_moves" if self._is_stopped else ""

    def play(self, action: int) -> None:
        """Play an action, or raise ValueError if it is illegal.

        Play may continue after a draw by repetition.
        """
        key, frame, is_progress = _step(type(self), self._keys[-1], action)
        self._quiet_moves = 0 if is_progress else self._quiet_moves + 1
        self.actions += (action,)
        self._push(key, frame)

    def after(self, actions: Sequence[int], /) -> Self:
        position = object.__new__(type(self))
        position.__dict__.update(self.__dict__)
        for action in actions:
            position.play(action)
        return position

    def frames(self, history: int) -> bytes:
        """Return this position and the ones before it, `history` in all, as bytes for the encoder.

        The latest position comes first. Positions before the start of the game are all zeros.
        """
        return b"".join(self._frames[:history]).ljust(history * self.frame_length(), b"\0")

    @classmethod
    def frame_length(cls) -> int:
        return cls.size**2 + 2 * len(cls.holdings) + 4

    def board(self) -> list[str]:
        """Return each square's piece as a FEN writes it, or "" for an empty square.

        The squares are in rows from the top left, as the first player sees the board.
        """
        return self._squares(self._keys[-1])

    def material_lead(self) -> int:
        """Return the material lead of the side to move, in pawns."""
        owned = filter(None, [*self.board(), *self.hand()])
        lead = sum(self.pieces[p.upper()] * (1 if p.isupper() else -1) for p in owned)
        return -lead if self.is_second else lead

    def hand(self) -> list[str]:
        """Return the captured pieces that both sides hold in shogi, as letters. Chess has none."""
        return []

    def may_declare(self) -> bool:
        """Return whether the side to move may declare a win, by shogi's entering-king rule."""
        return False

    def parse(self, move: str) -> int:
        """Return the action of a move in UCI or USI notation. Raise ValueError if it is illegal."""
        for action in self.legal_actions:
            if self.text(action) == move:
                return action
        raise ValueError(f"{move!r} is not a legal move")

    @abstractmethod
    def text(self, action: int) -> str:
        """Return a legal action in UCI or USI notation."""

    @abstractmethod
    def fen(self) -> str:
        """Return the position as a FEN, or in shogi an SFEN."""

    @classmethod
    @abstractmethod
    def arranged(cls, board: Sequence[str], moves_before: int) -> str:
        """Return the FEN of `board` after `moves_before` plies, with no castling or pieces in hand.

        `board` has each square's piece, row by row, or "" for an empty square.
        """

    @classmethod
    @abstractmethod
    def _read(cls, fen: str) -> tuple[str, int, int]:
        """Parse a FEN into (the FEN without its counters, the halfmove clock, the plies played)."""

    @classmethod
    @abstractmethod
    def _state(cls, key: str) -> Any:
        """Return OpenSpiel's state, with no history, for `key`: a FEN without its move counters."""

    @classmethod
    @abstractmethod
    def _key_of(cls, state: Any) -> tuple[str, bool]:
        """Return an OpenSpiel state's FEN without its counters, and a flag about its last move.

        The flag says whether that move restarted the count for the fifty-move rule. It is always
        true in shogi, which has no such rule.
        """

    @classmethod
    @abstractmethod
    def _own_actions(cls, is_second: bool) -> Sequence[int]:
        """Return a list that maps OpenSpiel's number for each move to Keima's number for it."""

    @classmethod
    @abstractmethod
    def _held(cls, key: str) -> list[int]:
        """Return the castling rights or pieces in hand of `key`, a FEN without its move counters.

        There is a count for each letter of `holdings`: the first player's, and then the second's.
        """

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

    def _push(self, key: str, key_frame: bytes) -> None:
        self._repeats: int = self._keys.count(key)
        self._keys += (key,)
        moves = self._moves_before + len(self.actions)
        counters = (
            min(self._repeats, 9),
            moves & 1,
            min(moves // 2, 255),
            min(self._quiet_moves, 255),
        )
        self._frames = (key_frame + bytes(counters), *self._frames[: HISTORY - 1])

    def _check_kings(self) -> None:
        king = self.board().index("K" if self.is_second else "k")
        if any(self.encoding.decode(a, self.is_second)[1] == king for a in self.legal_actions):
            raise ValueError("the side that has just moved is in check")

    @classmethod
    def _squares(cls, key: str) -> list[str]:
        """Parse a FEN's board into each square's piece, row by row, with "" for an empty square.

        Raise ValueError for a wrong board size, an unknown piece or a wrong number of kings.
        """
        board = re.sub("[1-9]", lambda run: " " * int(run[0]), key.partition(" ")[0])
        rows = [re.findall(r"\+?.", row) for row in board.split("/")]
        squares = [piece.strip() for row in rows for piece in row]
        if [len(row) for row in rows] != [cls.size] * cls.size:
            raise ValueError(f"the board is not {cls.size} by {cls.size}")
        if unknown := set(squares).difference(_codes(cls)):
            raise ValueError(f"{min(unknown)!r} is not a piece")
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
    def _key_frame(cls, key: str) -> bytes:
        """Encode the board and the castling rights or pieces in hand as bytes.

        `key` is a FEN without its move counters, so the caller appends the counters' bytes.
        """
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
    return key, kind._key_frame(key), is_progress


@lru_cache
def _codes(kind: type[Position]) -> dict[str, int]:
    pieces = ["", *kind.pieces, *map(str.lower, kind.pieces)]
    return {piece: code for code, piece in enumerate(pieces)}


@lru_cache
def _translation(kind: type[Position]) -> dict[int, str]:
    letters = {piece: chr(code) for piece, code in _codes(kind).items() if len(piece) == 1}
    return str.maketrans(letters | {str(n): "\0" * n for n in range(1, 10)} | {"/": ""})
