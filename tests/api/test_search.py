"""Searching a position from Python."""

from pathlib import Path

import pytest
from support import tracking
from support.games import actions, drawn, split_board

from keima import KeimaError
from keima.api import search
from keima.base.files import path_digest
from keima.go import BLACK, WHITE, Game

# Each big chain has one liberty, E5, so the side to move takes the other's.
RACE = """
    . X X X X O O O .
    X X X X X O O O O
    O O O O O X X X X
    O O O O O X X X X
    O O O O . X X X X
    O O O O O X X X X
    O O O O O X X X X
    X X X X X O O O O
    . X X X X O O O .
"""
CHESS = Path(__file__).parents[1] / "formats/stored/chess-1"
OPENING = Game(9).after(actions("E5 C4", 9))


@pytest.mark.parametrize("model", ["shipped", "shipped/9x9", "shipped/zero-9x9"])
@pytest.mark.parametrize("colour", [BLACK, WHITE])
def test_the_side_to_move_wins_a_capturing_race(model, colour):
    found = search(drawn(RACE, colour), model, sims=100)
    assert found.move == "E5"
    assert found.value > 0.5
    assert found.score > 5
    best = found.candidates.iloc[0]
    assert (best.name, best.action, best.value, best.score) == ("E5", 40, found.value, found.score)
    assert best.pv.startswith("E5")


@pytest.mark.parametrize(("komi", "score"), [(0.5, -8.5), (20.5, 11.5)])
def test_the_score_is_for_the_side_to_move_after_the_games_own_komi(komi, score):
    game = split_board(komi, leader=BLACK, first=WHITE)
    assert search(game, "shipped/9x9", sims=50, uses="r").score == pytest.approx(score, abs=1)


def test_a_search_repeats_and_leaves_its_game_alone():
    first, second = search(OPENING), search(OPENING)
    assert first.candidates.equals(second.candidates)
    assert first.candidates.visits.sum() == 400
    assert OPENING.turn == 2


def test_a_workspace_searches_and_rollouts_score_only_its_best_moves(smoke):
    candidates = search(OPENING, smoke, sims=200, exploration=50).candidates
    assert candidates.visits.sum() == 200
    assert candidates.score.notna().tolist() == [True] * 8 + [False] * (len(candidates) - 8)
    assert len(candidates) > 8


def test_a_model_in_mlflow_searches_as_its_workspace_does(smoke):
    run = tracking.runs(output=path_digest(smoke / "out/value"))[0]
    fetched = search(OPENING, f"runs:/{run.data.tags['mlflow.parentRunId']}", sims=20)
    assert fetched.candidates.equals(search(OPENING, smoke, sims=20).candidates)


def test_a_finished_game_is_searched_as_if_it_went_on():
    assert search(drawn(RACE).after([81, 81]), sims=50).move == "E5"


@pytest.mark.parametrize(
    ("model", "keys", "cause"),
    [
        ("missing", {}, "does not exist"),
        ("shipped/19x19", {}, "are for 19x19"),
        (CHESS, {}, "plays chess"),
        ("shipped", {"simulations": 9}, "Did you mean sims"),
        ("shipped", {"sims": -1}, "sims cannot be -1"),
    ],
)
def test_bad_input_is_refused(model, keys, cause):
    with pytest.raises(KeimaError, match=cause):
        search(OPENING, model, **keys)
