import numpy as np
import pytest

from keima.arena.ratings import expected_score
from keima.arena.tuning import Range, Tuning


class KnownOptimum(Tuning):
    """Its games are drawn by a rating that peaks at an exploration of 3 and a mixing of 0.2."""

    def _scores(self, players, games, purpose, number):
        rng, scores = np.random.default_rng(number), []
        for player in players:
            exploration, mixing = (float(pair.split("=")[1]) for pair in player.split(",")[1:])
            elo = -1500 * (((exploration - 3) / 4) ** 2 + (mixing - 0.2) ** 2)
            scores.append(rng.binomial(games, expected_score(elo)) / games)
        return scores


def test_it_finds_an_optimum_through_the_luck_of_the_games():
    ranges = [Range.parse("exploration=0..4"), Range.parse("mixing=0..1")]
    *_, (values, _) = KnownOptimum("uct", ranges, None, None, 1).generations(20, seed=0)
    assert values["exploration"] == pytest.approx(3, abs=0.6)
    assert values["mixing"] == pytest.approx(0.2, abs=0.15)
