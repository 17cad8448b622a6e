"""The `Bot` interface, which both Keima's searches and external engines implement."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from keima.base.errors import KeimaError
from keima.base.seeds import stream
from keima.go import Game
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.players.engine.time_control import NO_LIMITS, Limits
from keima.players.player import Player

RESIGN, DECLARE = -1, -2

_State = TypeVar("_State")


class Bot(ABC, Generic[_State]):
    """A player that chooses the moves for one side of one game, under a clock or other limits.

    Its methods take the game so far as a `state`. In Go, that is a `MatchState`, which holds the
    rules and the handicap as well as the moves.
    """

    size: int | None = None
    """The board size that the bot's networks require, or None if it plays on any."""

    @abstractmethod
    def move(self, state: _State, colour: int, limits: Limits = NO_LIMITS) -> int:
        """Return the action that `colour` plays in this state, or RESIGN.

        In shogi the bot may also return DECLARE, to claim a win where the rules allow it.
        """

    def prepare(self, state: _State) -> None:
        """Do any work that should not count against the bot's clock, such as starting up."""

    def close(self) -> None:
        """Release the bot's resources, such as an external process."""

    def check_size(self, size: int) -> None:
        if self.size not in (None, size):
            raise KeimaError(
                f"The models are for {self.size}x{self.size}, but the board is {size}x{size}. "
                "Name another workspace with from=DIR."
            )


class PlayerBot(Bot[Any]):
    """A bot that takes its moves from a `Player`, which must not search. It ignores the clock."""

    def __init__(self, player: Player[Any], seed: int, size: int | None = None) -> None:
        self._player, self._rng, self.size = player, stream(seed, "random player"), size

    def move(self, state: Any, colour: int, limits: Limits = NO_LIMITS) -> int:
        game = state.game(colour) if isinstance(state, MatchState) else state
        return self._player.choose([game], [self._rng])[0]


class BotPlayer:
    """An adapter that lets a Go bot, which takes one game at a time, play a batch of games.

    It implements `Player` by asking the bot for a move in each game in turn. The bot must not
    resign.
    """

    def __init__(self, bot: Bot[MatchState]) -> None:
        self._bot = bot

    def choose(self, games: Sequence[Game], rngs: Sequence[np.random.Generator]) -> list[int]:
        states = (MatchState.of(Record.of(game), "tromp-taylor") for game in games)
        return [self._bot.move(state, state.to_move, Limits(capture_dead=True)) for state in states]
