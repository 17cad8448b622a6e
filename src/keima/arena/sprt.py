"""The sequential probability ratio test (SPRT), which ends a match once its result is clear.

Each opening is played twice, with the colours swapped. The two games count as one sample, since
they are not independent. The test is the generalised SPRT of computer chess (Van den Bergh), whose
two hypotheses each fix only the mean score, and not its distribution.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from keima.arena.ratings import expected_score
from keima.go.record import Record

_ERROR_RATE = 0.05  # for both false positives and false negatives
BOUND = math.log((1 - _ERROR_RATE) / _ERROR_RATE)
_PAIR_SCORES = np.linspace(0, 1, 5)


@dataclass(frozen=True)
class Sprt:
    """A test of whether `player` is `margin` Elo stronger than its opponent, or no stronger."""

    player: str
    margin: float

    def log_likelihood_ratio(self, records: Sequence[Record]) -> float:
        points = [self._points(record) for record in records[: len(records) // 2 * 2]]
        pairs = (2 * np.reshape(points, (-1, 2)).sum(1)).astype(int)
        counts = np.bincount(pairs, minlength=5) + 1e-3  # no score is impossible
        return _log_likelihood(counts, expected_score(self.margin)) - _log_likelihood(counts, 0.5)

    def is_decided(self, records: Sequence[Record]) -> bool:
        return abs(self.log_likelihood_ratio(records)) >= BOUND

    def verdict(self, records: Sequence[Record]) -> str:
        ratio = self.log_likelihood_ratio(records)
        if abs(ratio) < BOUND:
            answer = "is undecided. A higher --games goes on"
        elif ratio > 0:
            answer = f"says that {self.player} is stronger"
        else:
            answer = f"says that {self.player} is not {self.margin:g} Elo stronger"
        evidence = f"The log-likelihood ratio is {ratio:+.2f}, and its bounds are ±{BOUND:.2f}."
        return f"After {len(records)} games, the SPRT {answer}. {evidence}"

    def _points(self, record: Record) -> float:
        black_points = {"B": 1, "W": 0, "0": 0.5}[record.result[0]]
        return black_points if record.black == self.player else 1 - black_points


def _log_likelihood(counts: NDArray[np.floating], mean: float) -> float:
    """Return the log-likelihood of a match's results if the mean score is `mean`, up to a constant.

    `counts` has five entries: the numbers of pairs of games in which the player scored 0, 0.5, 1,
    1.5 and 2 points. Among all distributions of those scores with a mean of `mean` for each game,
    the likeliest is used.
    """
    gaps, edge = _PAIR_SCORES - mean, 1 - 1e-12
    tilt = scipy.optimize.brentq(
        lambda tilt: counts @ (gaps / (1 + tilt * gaps)), -edge / gaps[-1], -edge / gaps[0]
    )
    return -float(counts @ np.log1p(tilt * gaps))
