"""Moves that an analysis is to avoid."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from keima.go import Game
from keima.networks.evaluator import Evaluator, NetOutput, Seeds
from keima.search.interface import Evaluators


@dataclass(frozen=True)
class Avoid:
    colour: int
    actions: frozenset[int]
    depth: int = 1
    """It holds for the first so many moves from the root."""

    @classmethod
    def all_but(cls, colour: int, allowed: Iterable[int], size: int, depth: int = 1) -> Self:
        return cls(colour, frozenset(range(size**2 + 1)).difference(allowed), depth)


def avoiding(evaluators: Evaluators[Game], root: Game, rules: Sequence[Avoid]) -> Evaluators[Game]:
    """If the policy rules out all that is left, any legal move that is left will do, or a pass."""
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
