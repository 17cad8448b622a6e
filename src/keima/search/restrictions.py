"""Restrictions on the moves that an analysis may search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from keima.go import Game
from keima.networks.evaluator import Evaluator, NetOutput, Seeds
from keima.search.interface import Evaluators


@dataclass(frozen=True)
class Avoid:
    """A set of moves that the search must not play for one colour."""

    colour: int
    actions: frozenset[int]
    depth: int = 1
    """How many moves deep into the search the ban applies. With 1, it applies only at the root."""

    @classmethod
    def all_but(cls, colour: int, allowed: Iterable[int], size: int, depth: int = 1) -> Self:
        return cls(colour, frozenset(range(size**2 + 1)).difference(allowed), depth)


def avoiding(evaluators: Evaluators[Game], root: Game, rules: Sequence[Avoid]) -> Evaluators[Game]:
    """Return evaluators whose policy gives no probability to the moves that `rules` forbid.

    If that leaves the policy with no move, the legal moves that are not forbidden get equal priors.
    If there are none of those either, the only move is pass.
    """
    policy: Evaluator[Game] | None = evaluators.policy

    def evaluate(games: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
        assert policy
        output = policy(games, seeds)
        for game, logits in zip(games, output.policy, strict=True):
            avoided = {
                action
                for rule in rules
                if rule.colour == game.to_move and game.turn - root.turn < rule.depth
                for action in rule.actions
            }
            logits[list(avoided)] = -np.inf
            if logits.max() == -np.inf:
                left = [n for n in range(len(logits)) if n not in avoided and game.is_legal(n)]
                logits[left or [game.pass_action]] = 0
        return output

    value = evaluate if evaluators.is_joint else evaluators.value
    return replace(evaluators, policy=evaluate, value=value) if rules else evaluators
