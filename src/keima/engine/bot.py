"""A bot plays one game of Go: Keima's engine, a simpler player, or an external engine."""

from abc import ABC, abstractmethod

from keima.base.errors import KeimaError
from keima.base.seeds import stream
from keima.engine.time_control import Clock
from keima.go.match_state import MatchState
from keima.players.player import Player

RESIGN = -1


class Bot(ABC):
    size: int | None = None
    """The one board that it plays on, if it has networks."""

    @abstractmethod
    def move(
        self, state: MatchState, colour: int, clock: Clock | None = None, capture_dead: bool = False
    ) -> int:
        """An action, or RESIGN. With `capture_dead`, it does not pass while dead stones stand."""

    def close(self) -> None:  # noqa: B027
        """Free what it holds."""

    def check_size(self, size: int) -> None:
        if self.size not in (None, size):
            raise KeimaError(
                f"The models are for {self.size}x{self.size}, but the board is {size}x{size}. "
                "Name another workspace with from=DIR."
            )


class PlayerBot(Bot):
    """One of the pipeline's players that does not search, and so needs no clock."""

    def __init__(self, player: Player, seed: int, size: int | None = None) -> None:
        self._player, self._rng, self.size = player, stream(seed, "random player"), size

    def move(
        self, state: MatchState, colour: int, clock: Clock | None = None, capture_dead: bool = False
    ) -> int:
        return self._player.choose([state.game(colour)], [self._rng])[0]
