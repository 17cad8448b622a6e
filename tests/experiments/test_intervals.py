import numpy as np
import pytest
from scipy import stats

from keima.arena.ratings import Estimate, Posterior, describe_lead, expected_score
from keima.pipeline.experiments.intervals import lead_over_seeds, mean_over_seeds


def test_they_are_students_and_welchs():
    these, those = [1.0, 4.0, 10.0], [0.0, 1.0, -1.0, 0.5]
    mean, own = mean_over_seeds(these, 100), stats.ttest_1samp(these, 0).confidence_interval()
    assert (mean.value, mean.low, mean.high) == pytest.approx((5, 0, own.high))
    lead = lead_over_seeds(these, those, Estimate(4.875, 4, 5))
    welch = stats.ttest_ind(these, those, equal_var=False).confidence_interval()
    assert (lead.low, lead.high) == pytest.approx(tuple(welch))


def test_seeds_that_agree_by_chance_leave_the_interval_of_the_games():
    games = Estimate(10, -40, 60)
    assert lead_over_seeds([10, 10.1], [0, 0.1], games) == games
    assert lead_over_seeds([10], [0], games) == games


def test_they_cover_the_luck_of_training_where_those_of_the_games_do_not():
    """Two equal arms of three seeds, whose runs differ by 100 Elo."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        elo = rng.normal(0, 100, 6)
        wins = np.triu(rng.binomial(40, np.vectorize(expected_score)(elo[:, None] - elo)), 1)
        posterior = Posterior((wins + np.tril(40 - wins.T, -1)).astype(float))
        games = posterior.lead(range(3), range(3, 6))
        both = lead_over_seeds(posterior.elo[:3], posterior.elo[3:], games)
        covered.append([each.low <= 0 <= each.high for each in (games, both)])
    of_games, of_both = np.mean(covered, axis=0)
    assert of_games < 0.6
    assert of_both >= 0.9


@pytest.mark.parametrize(
    ("lead", "sentence"),
    [
        ((50, 10, 90), "A is 50 Elo stronger than B (10 to 90)."),
        ((-50, -90, -10), "A is 50 Elo weaker than B (10 to 90)."),
        ((321, -345, 2602), "A cannot be told apart from B: +321 Elo (-345 to +2,602)."),
    ],
)
def test_a_difference_is_claimed_only_if_its_interval_leaves_out_zero(lead, sentence):
    assert describe_lead("A", "B", Estimate(*lead)) == sentence
