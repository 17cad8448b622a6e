"""The GameSpec interface: all that self-play training and matches need to know about a game."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from keima.base.errors import KeimaError
from keima.go import BLACK, WHITE
from keima.go.record import Record

if TYPE_CHECKING:
    from keima.games.chess_shogi.actions import Actions

ADJUDICATED = 0.5
"""The value of a win that is awarded, for a lead in material, when a game reaches its move limit.

If it were 1, like a real win, a network would never learn to checkmate.
"""

_TRIES = 50


class State(Protocol):
    """A position, with the moves that led to it, of a game in which two players alternate."""

    @property
    def actions(self) -> Sequence[int]: ...

    @property
    def to_move(self) -> int:
        """The colour to move, BLACK or WHITE."""

    @property
    def is_over(self) -> bool: ...

    def outcome(self) -> float:
        """Return the result of a finished game, for the side that would move next."""

    def play(self, action: int, /) -> None: ...

    def after(self, actions: Sequence[int], /) -> Self:
        """Return a new state with these moves played."""


S = TypeVar("S", bound=State)


class Encoder(ABC, Generic[S]):
    """The base class of encoders, which turn states into a network's input for the side to move.

    The input has the shape [state, plane, row, column]. The replay buffer stores each position as
    the bytes that `frame` returns, and `encode_frames` turns them into input. By default, those
    bytes are simply the position's planes.
    """

    planes: int
    history = 1
    """The number of positions that one input shows: the current one, and those just before it."""

    @abstractmethod
    def encode(self, states: Sequence[S]) -> NDArray[Any]: ...

    def __call__(self, states: Sequence[S], symmetries: NDArray[np.uint8]) -> NDArray[Any]:
        return transformed(self.encode(states), symmetries)

    def frame(self, state: S) -> bytes:
        return self.encode([state]).astype(np.float16).tobytes()

    def encode_frames(self, frames: Sequence[bytes]) -> NDArray[Any]:
        flat = np.frombuffer(bytearray().join(frames), np.float16)
        size = round((len(flat) / len(frames) / self.planes) ** 0.5)
        return flat.reshape(len(frames), self.planes, size, size)


def transformed(planes: NDArray[Any], symmetries: NDArray[np.uint8]) -> NDArray[Any]:
    """Rotate or reflect each state's input planes in place, and return the array.

    `planes` has the shape [state, plane, row, column]. `symmetries` has a number from 0 to 7 for
    each state, as `keima.go.symmetry` defines them.
    """
    for bit, axis in ((1, 2), (2, 3), (4, None)):
        if (chosen := symmetries & bit > 0).any():
            own = planes[chosen]
            planes[chosen] = np.flip(own, axis) if axis else own.swapaxes(2, 3)
    return planes


class GameSpec(ABC, Generic[S]):
    """The definition of a game on a square board.

    A subclass for a new game needs to define only the attributes and the abstract methods.
    """

    name: str
    size: int | None
    """The side length of the board, or None if it is a setting, as in Go."""
    file_type = "txt"
    protocol = ""
    """The protocol that the game's external engines speak, such as "gtp"."""
    options: frozenset[str] = frozenset({"network.policy_head: dense"})
    """The self-play training settings that this game allows, of those that only some games allow.

    An entry is a setting's name, such as "size", or its name and one allowed value.
    """
    anchors: tuple[str, ...] = ("random", "uniform")
    """The fixed, untrained opponents that this game's networks may be rated against, by name."""
    masks_illegal_moves = True
    """Whether the policy loss masks illegal moves, as in AlphaZero.

    AlphaGo Zero does not mask them, and so learns which moves are legal.
    """
    move_planes: "Actions | None" = None
    """The encoding of actions as a starting square and a kind of move, as in chess, or None."""

    @abstractmethod
    def new_state(self, size: int, komi: float) -> S: ...

    @abstractmethod
    def action_count(self, size: int) -> int: ...

    @abstractmethod
    def legal_actions(self, state: S) -> Sequence[int]: ...

    @abstractmethod
    def encoder(self, name: str, planes: int | None = None, history: int = 1) -> Encoder[S]:
        """Return the encoder called `name`, which turns states into a network's input planes.

        For a saved network, pass the number of `planes` that it reads. For a new network, pass
        `history`, the number of recent positions that it should see.
        """

    def action_images(self, size: int) -> NDArray[np.int64]:
        """Return the action that each action becomes under each symmetry, as [symmetry, action].

        The symmetries are the 8 rotations and reflections of the board. A game that is not
        symmetric, such as chess, has a single row, which leaves every action unchanged.
        """
        return np.arange(self.action_count(size))[None]

    def training_state(
        self, size: int, komi: float, settings: Any = None, rng: np.random.Generator | None = None
    ) -> S:
        """Return the state from which a game starts during self-play training.

        For a self-play game, `settings` is the `zero.self_play` section of the settings. It is None
        for a gating game, in which a new network plays the best one so far.
        """
        return self.new_state(size, komi)

    def legal_mask(self, states: Sequence[S], size: int) -> NDArray[np.bool_]:
        """Return a [state, action] mask of the legal actions."""
        legal = [self.legal_actions(state) for state in states]
        mask = np.zeros((len(states), self.action_count(size)), bool)
        rows = np.repeat(np.arange(len(legal)), list(map(len, legal)))
        mask[rows, np.fromiter(chain.from_iterable(legal), np.intp, len(rows))] = True
        return mask

    def random_action(self, state: S, rng: np.random.Generator) -> int:
        actions = self.legal_actions(state)
        return actions[int(rng.integers(len(actions)))]

    def winning_action(self, state: S) -> int | None:
        """Return an action that ends the game with a win for the side to move, or None.

        Players check for one, since a search with few simulations may never try it.
        """
        results = ((action, state.after([action])) for action in self.legal_actions(state))
        return next((action for action, s in results if s.is_over and s.outcome() < 0), None)

    def opening(self, size: int, moves: int, rng: np.random.Generator) -> tuple[int, ...]:
        """Return an opening of random moves, none of which ends the game."""
        for _ in range(_TRIES):
            state = self.new_state(size, 0)
            while len(state.actions) < moves and not state.is_over:
                state.play(self.random_action(state, rng))
            if not state.is_over:
                return tuple(state.actions)
        raise KeimaError(f"No game of {self.name} lasts {moves} random moves. Ask for fewer.")

    def canonical(self, actions: Sequence[int], size: int) -> tuple[int, ...]:
        """Return a standard form of a sequence of moves.

        Sequences that differ only by a rotation or a reflection of the board have the same form.
        """
        return min(map(tuple, self.action_images(size)[:, list(actions)].tolist()))

    def notation(self, state: S, action: int) -> str:
        return str(action)

    def record(self, state: S, black: str, white: str) -> Record:
        """Return the record of the game so far. Its result is empty if the game is not over."""
        lead = state.outcome() * (1 if state.to_move == BLACK else -1)
        return Record(
            self.size or 0,
            komi=0,
            actions=tuple(state.actions),
            first=BLACK + WHITE - state.to_move if len(state.actions) % 2 else state.to_move,
            result=("B+" if lead > 0 else "W+" if lead else "0") if state.is_over else "",
            black=black,
            white=white,
            game=self.name,
        )

    def replay(self, record: Record, moves: int | None = None) -> S:
        """Return the state after the record's first `moves` moves, or after all of them."""
        return self.new_state(record.size, record.komi).after(record.actions[:moves])

    def ending(self, record: Record) -> str:
        """Return how the game ended, such as "resignation"."""
        return record.stopped_by or "rules"

    def write(self, record: Record, comment: str = "") -> str:
        """Return the record as the text of a file in the game's `file_type` format."""
        moves = (self.notation(self.replay(record, n), a) for n, a in enumerate(record.actions))
        return f"{record.black} v {record.white}: {record.result} {comment}\n{' '.join(moves)}\n"

    def check_installed(self) -> None:
        """Raise KeimaError if a library that the game needs is not installed."""
