"""95% intervals over the seeds of training."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from keima.arena.ratings import Estimate

LARGEST_SQUARED_ERROR = 4


def mean_over_seeds(figures: Sequence[float], most: float = 1) -> Estimate:
    """With Student's interval, cut to between 0 and `most`. That of one figure has no width."""
    mean = _around(float(np.mean(figures)), [figures])
    return Estimate(mean.value, max(mean.low, 0), min(mean.high, most))


def lead_over_seeds(these: Sequence[float], those: Sequence[float], games: Estimate) -> Estimate:
    """Of one arm's mean rating over another's.

    A rating has the luck of its training and of its games in it, so Welch's interval covers both.
    A few seeds can agree by chance, so it is never narrower than `games`, that of the games alone.
    """
    seeds = _around(games.value, [these, those])
    return Estimate(games.value, min(seeds.low, games.low), max(seeds.high, games.high))


def _around(centre: float, samples: Sequence[Sequence[float]]) -> Estimate:
    varied = [each for each in samples if len(set(each)) > 1]
    if not varied:
        return Estimate(centre, centre, centre)
    variances = np.array([np.var(each, ddof=1) / len(each) for each in varied])
    freedom = variances.sum() ** 2 / (variances**2 / [len(each) - 1 for each in varied]).sum()
    radius = float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))
    return Estimate(centre, centre - radius, centre + radius)
