"""The player of AlphaGo Zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np

from keima.games.chess_shogi import Position
from keima.go import Game
from keima.players.player import G, wins_by_passing
from keima.search.settings import ZeroSearchSettings
from keima.search.zero import Judge, SearchCoroutine, ZeroSearch, run_batched


@dataclass(frozen=True, eq=False)
class ZeroPlayer(Generic[G]):
    """Plays the best move of a noiseless search, or one that wins at once."""

    judge: Judge[G]
    settings: ZeroSearchSettings

    def choose(self, games: Sequence[G], rngs: Sequence[np.random.Generator]) -> list[int]:
        searches = [self._move(game, rng) for game, rng in zip(games, rngs, strict=True)]
        return run_batched(searches, self.judge)

    def _move(self, game: G, rng: np.random.Generator) -> SearchCoroutine[G, int]:
        if isinstance(game, Game) and wins_by_passing(game):
            return game.pass_action
        if isinstance(game, Position) and (wins := list(filter(game.wins_by, game.legal_actions))):
            return wins[0]  # a small search may never try it
        search = ZeroSearch(game, self.settings, rng)
        return (yield from search.run(self.settings.simulations)).action
