import shutil
from itertools import islice

import pytest
from support.games import drawn

from benchmarks.scoring import agreement, gnugo_positions, scored_games
from keima.go import BLACK, WHITE
from keima.go.coordinates import from_vertex
from keima.go.game_file import load_game
from keima.go.match_state import MatchState
from keima.networks.rollout import RolloutPolicy
from keima.players.engine.endgame import estimate_score
from keima.players.engine.go_bot import GoBot
from keima.players.engine.loaded_models import LoadedModels
from keima.players.engine.settings import EngineSettings
from keima.players.engine.time_control import Limits

# At the top, a group of each colour has one eye, and they share the point between them.
SEKI = """
    . X . O . O X . .
    X X X O O O X . .
    O O O X X X X . .
    . . O O X . . . .
    . . . O X . X X X
    . O . O X . . . .
    O O O O X X X X .
    . O . O X . X . .
    . O . O X . X . .
"""


def state_of(picture, **options):
    stones = drawn(picture).stones().ravel()
    black, white = (tuple((stones == colour).nonzero()[0].tolist()) for colour in (BLACK, WHITE))
    return MatchState(9, black_setup=black, white_setup=white, **options)


@pytest.fixture(scope="module")
def policy(smoke):
    return RolloutPolicy.load(smoke / "out/rollout-policy")


def test_a_seki_lives_and_its_eyes_count_only_by_area(policy):
    area, territory = (
        estimate_score(state_of(SEKI, komi=0, rules=r), policy) for r in ("chinese", "japanese")
    )
    assert not area.board.dead.any()
    assert area.board.seki.sum() == 9
    assert area.black_score == (5 + 42) - (6 + 27)
    assert territory.black_score == 22 - 11


@pytest.mark.parametrize("colour", [BLACK, WHITE])
def test_the_engine_passes_rather_than_fill_a_seki(policy, colour):
    engine = GoBot(LoadedModels(policy), EngineSettings(uses="r", sims=2000, expansion_threshold=1))
    assert engine.move(state_of(SEKI), colour, Limits(capture_dead=True)) == 81


def test_it_closes_an_open_border_before_it_passes(policy):
    rows = ". X . X X O . O .\n" * 4
    state = state_of(rows + ". X . X . O . O .\n" + rows, komi=8.5)
    engine = GoBot(LoadedModels(policy), EngineSettings(uses="r", sims=300))
    assert engine.move(state.after(WHITE, 81), BLACK) == from_vertex("E5", 9)


def test_handicap_stones_are_paid_back_by_area_rules():
    bonus = {"chinese": 3.5, "aga": 2.5, "japanese": 0.5, "tromp-taylor": 0.5}
    for rules, points in bonus.items():
        assert MatchState(9, 0.5, rules).with_handicap([20, 24, 60]).white_bonus == points


def test_the_winner_agrees_with_kgs(kgs_january, policy):
    figures = agreement(islice(scored_games(kgs_january), 60), policy)
    assert figures["same_winner"] >= 0.95


def test_the_winner_agrees_with_gnu_gos_scoring_tests(public_data, policy, tmp_path):
    shutil.unpack_archive(public_data / "sgf-tests/gnugo.tar.bz2", tmp_path)
    figures = agreement(gnugo_positions(tmp_path / "gnugo"), policy)
    assert figures["games"] > 50
    assert figures["same_winner"] >= 0.85  # many are unsettled, and the smoke policy is weak


def test_a_handicap_that_a_file_gives_as_moves_is_one(tmp_path):
    (tmp_path / "a.sgf").write_text("(;SZ[19]HA[2];B[pd];B[dp];W[dd])")
    state, _ = load_game(tmp_path / "a.sgf", "chinese")
    assert (state.handicap, len(state.moves), state.to_move) == (2, 3, BLACK)
