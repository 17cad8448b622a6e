import math

import numpy as np
import pytest

from keima.arena.ratings import expected_score
from keima.arena.sprt import Sprt
from keima.go.record import Record

TEST = Sprt("new", margin=100)


def game(number, wins):
    names = ("new", "old")[:: -1 if number % 2 else 1]
    result = "B+R" if wins == (names[0] == "new") else "W+R"
    return Record(9, 7.5, (), black=names[0], white=names[1], result=result)


def test_a_sweep_counts_the_ratio_of_the_two_means_for_each_pair():
    records = [game(number, True) for number in range(9)]
    expected = 4 * math.log(expected_score(100) / 0.5)
    assert TEST.log_likelihood_ratio(records) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("elo", "least", "most"), [(0, 0, 0.1), (100, 0.9, 1)])
def test_it_errs_about_one_time_in_twenty(elo, least, most):
    rng, accepted = np.random.default_rng(0), []
    for _ in range(100):
        records = []
        while not TEST.is_decided(records):
            records += [game(number, rng.random() < expected_score(elo)) for number in (0, 1)]
        accepted.append(TEST.log_likelihood_ratio(records) > 0)
    assert least <= np.mean(accepted) <= most
