"""95% confidence intervals over training runs with different seeds."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from keima.arena.ratings import Estimate

LARGEST_SQUARED_ERROR = 4


def mean_over_seeds(figures: Sequence[float], most: float = 1) -> Estimate:
    """Return the mean of `figures`, a metric's value for each seed, with a 95% t interval.

    The interval is clipped to the range from 0 to `most`. With only one seed, it has no width.
    """
    mean = _around(float(np.mean(figures)), [figures])
    return Estimate(mean.value, max(mean.low, 0), min(mean.high, most))


def lead_over_seeds(these: Sequence[float], those: Sequence[float], games: Estimate) -> Estimate:
    """Return the Elo lead of one group of runs over another, with a 95% interval.

    `these` and `those` are the ratings of the runs in the two groups, one for each training seed.
    `games` is the same lead, with an interval that allows only for the randomness of the
    tournament's games.

    A run's rating varies with the randomness of both training and the games, so Welch's t interval
    over the ratings covers both. A few seeds can agree by chance, so the interval is widened where
    needed to contain that of `games`.
    """
    seeds = _around(games.value, [these, those])
    return Estimate(games.value, min(seeds.low, games.low), max(seeds.high, games.high))


def _around(centre: float, samples: Sequence[Sequence[float]]) -> Estimate:
    varied = [each for each in samples if len(set(each)) > 1]
    if not varied:
        return Estimate(centre, centre, centre)
    if len(varied) == 2:
        low, high = stats.ttest_ind(*varied, equal_var=False).confidence_interval()
    else:
        low, high = stats.ttest_1samp(varied[0], 0).confidence_interval()
    radius = float(high - low) / 2
    return Estimate(centre, centre - radius, centre + radius)
