from collections import Counter

import numpy as np
import pytest
from scipy.special import expit
from support.games import split_board
from support.networks import evaluator_of, tiny_policy

from keima import KeimaError
from keima.arena.ratings import cross_table, fit_ratings, win_rate
from keima.arena.schedule import count_distinct, make_openings, play_schedule, schedule
from keima.arena.standings import Standings
from keima.base.files import write_json
from keima.go import Game
from keima.go.record import Record
from keima.players.policy import PolicyPlayer


def rate(wins, losses):
    return fit_ratings(np.array([[0, wins], [losses, 0]], float), anchor=1)[0]


def test_sixty_wins_in_a_hundred_are_barely_enough():
    rating = rate(60, 40)
    assert (rating.value, rating.low, rating.high) == pytest.approx((70, 1, 140), abs=1.5)


def test_a_sweep_is_finite_and_one_win_proves_nothing():
    sweep = rate(20, 0)
    assert 200 < sweep.low < sweep.value < sweep.high < 2000
    assert rate(1, 0).low < 0


def test_intervals_cover_the_true_places_95_times_in_100():
    truth, rng, covered = np.array([0, 100, 150, 400]), np.random.default_rng(0), []
    chances = expit((truth[:, None] - truth) * np.log(10) / 400)

    def leads(ratings):
        return (ratings - ratings.mean()) * 4 / 3

    for _ in range(50):
        upper = np.triu(rng.binomial(30, chances), 1)
        ratings = fit_ratings(upper + np.tril(30 - upper.T, -1), anchor=0)
        errors = leads(truth) - leads(np.array([rating.value for rating in ratings]))
        covered += [r.low <= r.value + e <= r.high for r, e in zip(ratings, errors, strict=True)]
        assert ratings[0].value == 0
    assert 0.91 <= np.mean(covered) <= 0.99


def test_players_with_no_chain_of_games_are_not_rated():
    with pytest.raises(KeimaError, match="no chain"):
        fit_ratings(np.kron(np.eye(2), [[0, 3], [2, 0]]), anchor=0)


def test_a_win_rate_has_wilsons_interval():
    rate = win_rate(60, 100)
    assert (rate.low, rate.high) == pytest.approx((0.502, 0.6906), abs=1e-4)


def test_a_draw_is_half_a_point_each():
    records = [Record.of(split_board(komi), "a", "b") for komi in (9, 7.5)]
    assert cross_table(records, ["a", "b"]).tolist() == [[0, 1.5], [0.5, 0]]


@pytest.mark.parametrize(("opening_moves", "distinct"), [(0, 2), (4, 40)])
def test_forty_games_of_greedy_players_are_forty_only_with_openings(opening_moves, distinct):
    players = {name: PolicyPlayer(evaluator_of(tiny_policy(seed=ord(name))), 0) for name in "ab"}
    scheduled_games = schedule("ab", make_openings(20, opening_moves, 9, seed=0))
    assert {(f.white, f.opening) for f in scheduled_games} == {
        (f.black, f.opening) for f in scheduled_games
    }
    records = play_schedule(scheduled_games, players, Game(9), seed=0)
    assert (len(records), count_distinct(records)) == (40, distinct)


def test_mirrored_games_are_not_distinct():
    assert count_distinct([Record(9, 7.5, moves) for moves in ((0, 1), (8, 7), (0, 2))]) == 2


def test_more_openings_only_add_games():
    few, many = (schedule("abcd", make_openings(n, 4, 9, seed=1), reach=2) for n in (2, 5))
    assert many[: len(few)] == few
    pairings = Counter("".join(sorted(f.black + f.white)) for f in many)
    assert pairings == dict.fromkeys(["ab", "ac", "bc", "bd", "cd"], 10)


def test_gating_games_show_a_rise_that_fresh_games_do_not():
    """Fifty equal candidates are each gated at 55 wins in 100."""
    rng = np.random.default_rng(1)
    passed = [wins for wins in rng.binomial(100, 0.5, 50) if wins >= 55]
    count = len(passed) + 1
    gating, fresh = np.zeros((2, count, count))
    for n, wins in enumerate(passed):
        gating[n + 1, n], gating[n, n + 1] = wins, 100 - wins
    for i, j in zip(*np.triu_indices(count, 1), strict=True):
        fresh[i, j] = rng.binomial(100, 0.5)
        fresh[j, i] = 100 - fresh[i, j]
    assert fit_ratings(gating, anchor=0)[-1].value > 250
    ratings = fit_ratings(fresh, anchor=0)
    assert abs(ratings[-1].value) < ratings[-1].high - ratings[-1].low < 80


def test_players_with_no_chain_to_the_anchor_are_named():
    points = np.kron(np.eye(2), [[0, 3], [2, 0]])
    with pytest.raises(KeimaError, match="from a, b to the anchor"):
        fit_ratings(points, anchor=3, names="abcd")


def test_standings_of_format_1_still_open(tmp_path):
    row = {"player": "r", "elo": 0, "low": -1, "high": 1, "games": 2, "points": 1}
    old = {"format": 1, "size": 9, "komi": 7.5, "anchor": "r", "games": 2, "distinct_games": 2}
    old |= {"endings": {"two_passes": 2, "move_cap": 0}}
    write_json(
        tmp_path / "standings.json",
        old | {"rows": [row | {"points_against": {}, "simulations": 64}]},
    )
    assert Standings.load(tmp_path).rows[0].budget == "64 sims"
