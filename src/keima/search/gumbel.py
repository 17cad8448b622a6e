"""Gumbel search at the root (Danihelka et al., 2022): sequential halving over sampled moves."""

import math
from collections.abc import Iterator

import numpy as np

from keima._native.search import Tree
from keima.networks.evaluator import Floats
from keima.search.settings import SearchSettings

_C_VISIT = 50


class SequentialHalving:
    """Moves are indices among the root's. Without `rng`, the top moves are taken, not a sample."""

    def __init__(self, tree: Tree, settings: SearchSettings, rng: np.random.Generator | None):
        self._tree, self._settings = tree, settings
        self._logits = np.log(tree.root_moves()[1] + np.float32(1e-30))
        self._drawn = self._logits + rng.gumbel(size=len(self._logits)) if rng else self._logits
        self.best = int(self._drawn.argmax())

    def rounds(self, simulations: int) -> Iterator[list[int]]:
        """The moves to simulate next. The caller does so before it asks for more."""
        count = min(self._settings.considered, simulations)
        survivors = np.argsort(-self._drawn, kind="stable")[:count]
        phases = max(math.ceil(math.log2(len(survivors))), 1)
        left = simulations if len(self._logits) > 1 else 1
        while left:
            for _ in range(max(simulations // (phases * len(survivors)), 1)):
                if moves := survivors[:left].tolist():
                    yield moves
                left -= len(moves)
            scores = self._drawn + self._scale() * self._tree.root_moves()[3]
            order = np.argsort(-scores[survivors], kind="stable")
            survivors = survivors[order[: max(len(survivors) // 2, 2)]]
            self.best = int(survivors[0])

    def target(self) -> Floats:
        """The improved policy: a softmax of the logits plus the scaled, completed Q-values."""
        improved = self._logits + self._scale() * self._completed_q()
        odds: Floats = np.exp(improved - improved.max())
        odds /= odds.sum()
        return odds

    def _scale(self) -> float:
        return (_C_VISIT + int(self._tree.root_moves()[2].max())) * self._settings.value_scale / 2

    def _completed_q(self) -> Floats:
        """An unvisited move gets a blend of the network's value and the visited moves' values."""
        _, priors, visits, values = self._tree.root_moves()
        tried, count = visits > 0, int(visits.sum())
        known, weights = values[tried], priors[tried].astype(np.float64) + 1e-30
        shift = (count * (weights @ known) / weights.sum() - visits[tried] @ known) / (1 + count)
        # The root's value is the mean of its own evaluation and of all that came after it.
        return np.where(tried, values, np.float32(self._tree.root_value() + shift))
