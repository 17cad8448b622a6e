from dataclasses import replace

import pytest

from keima.go.game_file import parse_game
from keima.players.analysis.confidence import Evidence, later_lead, swing
from keima.players.analysis.positions import Analyser
from keima.players.analysis.review import review_game
from keima.players.parsing import parse_player

BLUNDER = Evidence(
    best_lead=0,
    played_lead=-12,
    best_prior=0.5,
    played_prior=0.001,
    later_lead=-12,
    swing=1,
    size=19,
)


def test_a_plain_blunder_in_an_even_game_is_likely_to_hold():
    assert BLUNDER.chance_to_hold() > 0.85


@pytest.mark.parametrize(
    "doubt",
    [
        {"later_lead": -4},
        {"later_lead": 5},
        {"played_prior": 0.3},
        {"swing": 8},
        {"played_lead": -4},
    ],
    ids=str,
)
def test_each_reason_for_doubt_keeps_a_mistake_from_being_named(doubt):
    assert replace(BLUNDER, **doubt).chance_to_hold() < 0.85


def test_a_prior_of_zero_is_finite_evidence():
    assert BLUNDER.chance_to_hold() < replace(BLUNDER, played_prior=0).chance_to_hold() < 1


def test_the_move_itself_is_no_part_of_the_swing_or_of_the_later_lead():
    leads = [1, 2, 0, -20, -23]
    assert (swing(leads, 2), later_lead(leads, 2)) == (2, -21.5)
    assert (swing([3, -9], 0), later_lead([3, -9], 0)) == (0, -9)


@pytest.mark.parametrize("size", [13, 19])
def test_a_review_names_a_move_in_the_corner_and_no_move_of_a_normal_opening(size):
    far = "j" if size == 13 else "p"
    moves = f";B[dd];W[{far}{far}];B[{far}d];W[d{far}];B[aa];W[fc];B[cf];W[ic]"
    state, _ = parse_game(f"(;SZ[{size}]KM[7.5]{moves})".encode(), "chinese", "")
    *_, review = review_game(Analyser.of(parse_player("alphago,from=shipped"), size), state)
    assert [mistake.turn for mistake in review.mistakes] == [4]
