"""Priors for Go, from a policy that knows nothing of passing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keima.go import Game, sensible_moves
from keima.networks.accuracy import Predictor
from keima.search.evaluator import Priors


@dataclass(frozen=True)
class GoPriors:
    """A softmax over the sensible moves; uniform if there is no policy.

    Pass gets the share that a uniform prior would give it. That is little on an open board and
    grows as the board fills, which is when passing needs to be searched.
    """

    policy: Predictor | None = None
    temperature: float = 1.0

    def __call__(self, games: Sequence[Game]) -> list[Priors]:
        sensible = sensible_moves(games)
        logits = self.policy(games) if self.policy else np.zeros(sensible.shape, np.float32)
        logits = np.where(sensible, logits / self.temperature, np.float32(-1e30))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        pass_share = 1 / (sensible.sum(axis=1, keepdims=True) + 1)
        shares = np.hstack([odds / odds.sum(axis=1, keepdims=True) * (1 - pass_share), pass_share])
        wanted = np.hstack([sensible, np.ones((len(games), 1), bool)])
        actions = np.arange(wanted.shape[1], dtype=np.int32)
        return [
            (actions[row], priors[row])
            for row, priors in zip(wanted, shares.astype(np.float32), strict=True)
        ]
