from dataclasses import replace

import pytest

from keima.go.game_file import parse_game
from keima.players.analysis.confidence import Evidence, later_lead
from keima.players.analysis.positions import Analyser
from keima.players.analysis.review import _LEAST_CHANCE, Point, _suspects, review_game
from keima.players.parsing import parse_player

BLUNDER = Evidence(
    best_lead=0,
    played_lead=-12,
    best_prior=0.5,
    played_prior=0.001,
    later_lead=-12,
    first_loss=12,
)


def test_a_plain_blunder_in_an_even_game_is_likely_to_hold():
    assert BLUNDER.chance_to_hold() > _LEAST_CHANCE


@pytest.mark.parametrize(
    "doubt",
    [
        {"later_lead": 0},
        {"later_lead": 5},
        {"best_prior": 0.01, "played_prior": 0.5},
        {"first_loss": 40},
        {"played_lead": -3, "first_loss": 4},
    ],
    ids=str,
)
def test_each_reason_for_doubt_keeps_a_mistake_from_being_named(doubt):
    assert replace(BLUNDER, **doubt).chance_to_hold() < _LEAST_CHANCE


def test_a_prior_of_zero_is_finite_evidence():
    assert BLUNDER.chance_to_hold() < replace(BLUNDER, played_prior=0).chance_to_hold() < 1


def test_the_later_lead_is_the_mean_of_the_positions_after_the_move():
    assert later_lead([1, 2, 0, -20, -23], 2) == -21.5
    assert later_lead([3, -9], 0) == -9


@pytest.mark.parametrize("size", [13, 19])
def test_a_review_names_a_move_in_the_corner_and_no_move_of_a_normal_opening(size):
    far = "j" if size == 13 else "p"
    moves = f";B[dd];W[{far}{far}];B[{far}d];W[d{far}];B[aa];W[fc];B[cf];W[ic]"
    state, _ = parse_game(f"(;SZ[{size}]KM[7.5]{moves})".encode(), "chinese", "")
    *_, review = review_game(Analyser.of(parse_player("alphago,from=shipped"), size), state)
    assert [mistake.turn for mistake in review.mistakes] == [4]


def test_a_counted_game_with_dead_stones_ends_with_its_true_lead_and_no_mistaken_pass():
    """Black has five columns, with a dead white stone in them, and leads by 1.5 points."""
    walls = "AB[ea:ei][ba:bi]AW[fa:fi][ha:hi][ce]"
    state, _ = parse_game(f"(;SZ[9]KM[7.5]{walls};W[];B[])".encode(), "chinese", "")
    *_, review = review_game(Analyser.of(parse_player("alphago,from=shipped"), 9), state)
    assert review.mistakes == []
    assert [point.black_lead for point in review.points] == pytest.approx([1.5] * 3, abs=3)


@pytest.mark.parametrize(
    ("moves", "judged"),
    [
        (";B[ee];W[];B[cc];W[gg];B[];W[aa];B[];W[]", [0, 1, 2, 3, 5]),
        (";B[ee];W[];B[cc];W[]", [0, 1, 2, 3]),
    ],
    ids=["counted", "unfinished"],
)
def test_only_the_passes_that_close_a_counted_game_are_not_judged(moves, judged):
    state, _ = parse_game(f"(;SZ[9]{moves})".encode(), "chinese", "")
    every_move_loses = [Point(turn, 0.5, 10 * (-1) ** turn, 1) for turn in range(9)]
    assert _suspects(state, every_move_loses, best_moves=[80] * 9) == judged
