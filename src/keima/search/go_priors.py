"""Search priors for Go, which add a probability of passing to a policy that has no pass output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from keima.go import Game, sensible_moves
from keima.networks.evaluator import Evaluator, NetOutput, Seeds


@dataclass(frozen=True)
class GoPriors:
    """An `Evaluator` that turns a Go policy with no pass output into priors for a search.

    The priors are a softmax of `policy` over the legal moves that fill no eye of the player's own,
    or are uniform if `policy` is None. Pass gets the share that a uniform prior would give it. That
    is little on an open board and grows as the board fills, which is when passing needs to be
    searched.
    """

    policy: Evaluator[Game] | None = None
    temperature: float = 1.0

    def __call__(self, games: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
        sensible = sensible_moves(games)
        logits = self.policy(games, seeds).policy if self.policy else np.float32(0)
        logits = np.where(sensible, logits / self.temperature, np.float32(-1e30))
        logits -= logits.max(axis=1, keepdims=True)
        passing = np.log(np.exp(logits).sum(axis=1) / np.maximum(sensible.sum(axis=1), 1))
        stones = np.where(sensible, logits, -np.inf)
        return NetOutput(policy=np.hstack([stones, passing[:, None]], dtype=np.float32))


def playing_to_the_end(network: Evaluator[Game]) -> Evaluator[Game]:
    """Wrap a network so that its own prior for passing is replaced by an average move's prior.

    This is for games that are scored with every stone alive. A network that learnt from human games
    would pass with dead stones on the board. The wrapper also rules out filling one's own eyes.
    """

    def evaluate(games: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
        output = network(games, seeds)
        stones = NetOutput(policy=output.policy[:, :-1])
        return replace(output, policy=GoPriors(lambda *_: stones)(games).policy)

    return evaluate
