"""The Bot interface: one side of one game, be it Keima's search or an external engine."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from keima.base.errors import KeimaError
from keima.base.seeds import stream
from keima.engine.time_control import NO_LIMITS, Limits
from keima.go.match_state import MatchState
from keima.players.player import Player

RESIGN, DECLARE = -1, -2

_State = TypeVar("_State")


class Bot(ABC, Generic[_State]):
    """In Go its states are `MatchState`s, which also know the rules and the handicap."""

    size: int | None = None
    """The one board that it plays on, if its networks need one."""

    @abstractmethod
    def move(self, state: _State, colour: int, limits: Limits = NO_LIMITS) -> int:
        """An action, RESIGN or, in shogi, a rightful DECLARE."""

    def prepare(self, state: _State) -> None:
        """Do what should not count against its clock, such as starting up."""

    def close(self) -> None:
        """Free what it holds."""

    def check_size(self, size: int) -> None:
        if self.size not in (None, size):
            raise KeimaError(
                f"The models are for {self.size}x{self.size}, but the board is {size}x{size}. "
                "Name another workspace with from=DIR."
            )


class PlayerBot(Bot[Any]):
    """A `Player` that does not search, and so needs no clock."""

    def __init__(self, player: Player[Any], seed: int, size: int | None = None) -> None:
        self._player, self._rng, self.size = player, stream(seed, "random player"), size

    def move(self, state: Any, colour: int, limits: Limits = NO_LIMITS) -> int:
        game = state.game(colour) if isinstance(state, MatchState) else state
        return self._player.choose([game], [self._rng])[0]
