"""Players that search."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keima._native.search import Rule
from keima.go import Game
from keima.networks.rollout import RolloutPolicy
from keima.players.player import wins_by_passing
from keima.search.evaluator import Evaluator
from keima.search.go_priors import GoPriors
from keima.search.lockstep import search
from keima.search.settings import UCT, SearchSettings


@dataclass(frozen=True, eq=False)
class SearchPlayer:
    """Plays the most visited move, or passes if that ends the game with a win."""

    evaluator: Evaluator[Game]
    settings: SearchSettings
    rule: Rule = Rule.PUCT

    def choose(self, games: Sequence[Game], rngs: Sequence[np.random.Generator]) -> list[int]:
        actions = [game.pass_action for game in games]
        open_ = [n for n, game in enumerate(games) if not wins_by_passing(game)]
        roots, sources = [games[n] for n in open_], [rngs[n] for n in open_]
        results = search(roots, self.evaluator, self.settings, sources, self.rule)
        for number, result in zip(open_, results, strict=True):
            actions[number] = result.action
        return actions


def uct_player(simulations: int) -> SearchPlayer:
    """Plain UCT: nothing in it is learnt."""
    settings = SearchSettings.model_validate({"simulations": simulations, **UCT})
    evaluator = Evaluator[Game](GoPriors(), rollouts=RolloutPolicy.uniform().outcomes)
    return SearchPlayer(evaluator, settings, Rule.UCT)
