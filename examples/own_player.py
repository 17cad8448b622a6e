"""A player that lets the value network choose among the SL policy's best moves.

keima run runs/shortlist --set 'tournament.players=[own_player:Shortlist, p, uct]'
keima match own_player:Shortlist,from=runs/shortlist,moves=5 policy,from=runs/shortlist
"""

from collections.abc import Sequence

import numpy as np

from keima.go import Game, sensible_moves
from keima.players.variants import Models


class Shortlist:
    def __init__(self, models: Models, *, moves: int = 3) -> None:
        self.models, self.moves = models, moves

    def choose(self, games: Sequence[Game], rngs: Sequence[np.random.Generator]) -> list[int]:
        rows = zip(games, self.models.sl(games), sensible_moves(games), strict=True)
        actions = []
        for game, logits, is_sensible in rows:
            best = [int(move) for move in np.argsort(-logits) if is_sensible[move]][: self.moves]
            if not best:
                actions.append(game.pass_action)
                continue
            for_opponent = self.models.value([game.after([move]) for move in best])
            actions.append(best[for_opponent.argmin()])
        return actions
