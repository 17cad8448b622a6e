"""The definition of Go as a `GameSpec`, and the encoder of Go positions as a network's input."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keima.base.errors import KeimaError
from keima.games.spec import Encoder, GameSpec
from keima.go import Game, legal_moves, sensible_moves
from keima.go.coordinates import to_vertex
from keima.go.planes import HISTORY_PLANES, POLICY_PLANES, encode, encode_history
from keima.go.record import Record
from keima.go.sgf import write_sgf
from keima.go.symmetry import action_images

Moves = Callable[[Sequence[Game]], NDArray[np.bool_]]


class GoEncoder(Encoder[Game]):
    """The encoder of Go positions as a network's input planes.

    With the `name` "history" it gives AlphaGo Zero's planes, and with "features" AlphaGo's (2016).
    """

    def __init__(self, name: str, planes: int | None = None) -> None:
        self._is_history = name == "history"
        self.planes = HISTORY_PLANES if self._is_history else planes or POLICY_PLANES

    def encode(self, states: Sequence[Game]) -> NDArray[Any]:
        return self(states, np.zeros(len(states), np.uint8))

    def __call__(self, states: Sequence[Game], symmetries: NDArray[np.uint8]) -> NDArray[Any]:
        if self._is_history:
            return encode_history(states, symmetries)
        return encode(states, self.planes, symmetries)


class Go(GameSpec[Game]):
    name, size, file_type, protocol = "go", None, "sgf", "gtp"
    options = frozenset(
        {"size", "start: archives", "network.encoder", "network.policy_head: dense"}
        | {f"network.value_head: {head}" for head in ("territory", "score")}
        | {"network.policy_head: pointwise"}
    )
    anchors = ("random", "uct", "gnugo")
    masks_illegal_moves = False

    def new_state(self, size: int, komi: float) -> Game:
        return Game(size, komi)

    def training_state(
        self, size: int, komi: float, settings: Any = None, rng: np.random.Generator | None = None
    ) -> Game:
        return Game(size, komi, max_moves=(settings and settings.move_cap) or 2 * size**2)

    def action_count(self, size: int) -> int:
        return size**2 + 1

    def legal_actions(self, state: Game) -> list[int]:
        return [*np.flatnonzero(legal_moves([state])).tolist(), state.pass_action]

    def legal_mask(
        self, states: Sequence[Game], size: int, moves: Moves = legal_moves
    ) -> NDArray[np.bool_]:
        return np.hstack([moves(states), np.ones((len(states), 1), bool)])

    def encoder(self, name: str, planes: int | None = None, history: int = 1) -> GoEncoder:
        return GoEncoder(name, planes)

    def action_images(self, size: int) -> NDArray[np.int64]:
        return action_images(size)

    def random_action(
        self, state: Game, rng: np.random.Generator, moves: Moves = sensible_moves
    ) -> int:
        """Return a random move among those that the function `moves` allows, or pass if none.

        By default, the allowed moves are the legal moves that do not fill the player's own eye.
        """
        points, draw = np.flatnonzero(moves([state])), rng.random()
        return int(points[int(draw * len(points))]) if len(points) else state.pass_action

    def winning_action(self, state: Game) -> int | None:
        return state.pass_action if state.passes == 1 and state.outcome() > 0 else None

    def opening(self, size: int, moves: int, rng: np.random.Generator) -> tuple[int, ...]:
        """Return `moves` random opening moves, all away from the edge of the board."""
        margin, game = 2 if size >= 9 else 1, Game(size)
        inner = np.arange(size * size).reshape(size, size)[margin:-margin, margin:-margin].ravel()
        if moves > len(inner) // 2:
            raise KeimaError(f"An opening on {size}x{size} has at most {len(inner) // 2} moves.")
        for point in rng.permutation(inner).tolist():
            if game.turn < moves and game.is_legal(point):
                game.play(point)
        return tuple(game.actions)

    def notation(self, state: Game, action: int) -> str:
        return to_vertex(action, state.size)

    def record(self, state: Game, black: str, white: str) -> Record:
        return Record.of(state, black, white)

    def replay(self, record: Record, moves: int | None = None) -> Game:
        return record.replay(moves)

    def ending(self, record: Record) -> str:
        passed = record.actions[-2:] == (record.size**2,) * 2
        return record.stopped_by or ("two_passes" if passed else "move_cap")

    def write(self, record: Record, comment: str = "") -> str:
        return write_sgf(record, "Chinese", comment)


GO = Go()
