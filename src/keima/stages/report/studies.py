"""Evaluations on held-out positions that only the report needs: value errors and heat maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from keima.base.seeds import stream
from keima.data.positions import PositionDataset
from keima.go import Game, sensible_moves
from keima.networks.accuracy import value_scores
from keima.networks.evaluator import Evaluator, NetOutput, Seeds
from keima.networks.rollout import RolloutPolicy

_BINS = 10
_LEAST_IN_BIN = 10


@dataclass(frozen=True)
class HeatMap:
    """A position, a policy's move probabilities in it, and the move that was played."""

    game: Game
    probabilities: NDArray[np.float32]
    """The probability of a move at each point, as [point]."""
    played: int


def mean_of_rollouts(policy: RolloutPolicy, count: int, seed: int) -> Evaluator[Game]:
    rng = stream(seed, "report rollouts")

    def value(games: Sequence[Game], _: Seeds | None = None) -> NetOutput:
        seeds = rng.integers(2**64, size=(count, len(games)), dtype=np.uint64)
        outcomes = [policy.rollouts(games, row).value for row in seeds]
        return NetOutput(value=np.mean(outcomes, axis=0))

    return value


def error_by_move(
    evaluators: Mapping[str, Evaluator[Game]], positions: PositionDataset, most: int
) -> pd.DataFrame:
    """Return each evaluator's mean squared error, with the positions binned by move number.

    The table is indexed by each bin's mean move number.
    """
    indices = positions.spread(most)
    errors = pd.DataFrame(
        {
            name: value_scores(evaluator, positions.samples(indices, "evaluating"))["mse"]
            for name, evaluator in evaluators.items()
        }
    )
    errors["move"] = positions.turns(indices)
    bins = int(np.clip(len(indices) // _LEAST_IN_BIN, 1, _BINS))
    groups = (errors["move"].rank(method="first") - 1) * bins // len(errors)
    return errors.groupby(groups).mean().set_index("move")


def heat_maps(policy: Evaluator[Game], positions: PositionDataset) -> list[HeatMap]:
    """Return heat maps of an early, a middle and a late position, each from a different game."""
    indices = positions.spread(3000)
    turns = positions.turns(indices)
    thirds, picks = np.array_split(np.arange(len(indices)), 3), []
    for third, filled in zip(thirds, (0.1, 0.25, 0.45), strict=True):
        if len(third):
            picks.append(third[np.abs(turns[third] - filled * positions.size**2).argmin()])
    sample = positions.take(indices[picks])
    logits = np.where(sensible_moves(sample.games), policy(sample.games).policy, -1e30)
    rows = zip(sample.games, softmax(logits, axis=1), sample.moves.tolist(), strict=True)
    return [HeatMap(*row) for row in rows]
