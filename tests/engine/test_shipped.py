import os
import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from support.games import archive_records, make_positions, starter_records
from support.gtp import gtp

from benchmarks.ladders import count_right
from keima import KeimaError
from keima._native.convolution import LANES, QUANTISED_LANES
from keima.arena.match import differences
from keima.data.store import GameStore
from keima.go import BLACK, WHITE
from keima.go.handicap import fixed_handicap
from keima.go.match_state import MatchState
from keima.models.loading import Placement, load_evaluator
from keima.models.resolve import SHIPPED_POLICY_VALUE, shipped_models
from keima.networks.accuracy import move_scores, summarise_moves
from keima.networks.trunks import dead_units
from keima.networks.zero import ZeroNetwork
from keima.players.parsing import parse_player
from keima.players.variants import Models
from keima.training.selfplay.positions_to_label import as_set_up

HISTORY_ZERO = Path(__file__).parents[1] / "formats/stored/release-8f7ff7f/zero-9x9"


@pytest.fixture(autouse=True)
def _users_precision(monkeypatch):
    """These tests take the path that users get, which multiplies 16-bit integers if it can."""
    if os.environ["KEIMA_PRECISION"] == "fp32":
        monkeypatch.delenv("KEIMA_PRECISION")


def test_they_are_small():
    files = list(shipped_models(9).parent.rglob("*.safetensors"))
    assert sum(file.stat().st_size for file in files) < 15e6


@pytest.mark.parametrize(("size", "network", "rollout"), [(9, 0.5, 0.38), (19, 0.38, 0.28)])
def test_they_predict_the_moves_of_games_that_they_never_saw(
    request, tmp_path, size, network, rollout
):
    if size == 9:  # a hash of its moves puts a game in the same split in every run
        store = GameStore(request.getfixturevalue("smoke") / "out/ingest/games")
        records = [game.record for game in store if game.split == "test"][1:]
    else:
        records = archive_records(request.getfixturevalue("kgs_january"), 100)
    positions, models = make_positions(tmp_path, records), Models(shipped_models(size))
    for policy, least in (
        (models.evaluator("sl-policy"), network),
        (models.rollout.policy, rollout),
    ):
        scores = move_scores(policy, positions.samples(positions.spread(1000)))
        assert summarise_moves(scores)["top1"] > least


@pytest.mark.parametrize(
    ("folder", "least"),
    [(SHIPPED_POLICY_VALUE, 0.65), (shipped_models(9) / "sl-policy", 0.4), (HISTORY_ZERO, 0.6)],
)
def test_a_position_that_was_set_up_gets_much_the_same_moves_as_a_played_one(folder, least):
    """If the stones are all shown as just played, none of these networks agrees in a third."""
    played = [record.replay(24) for record in starter_records()]
    network = load_evaluator(folder, Placement("cpu"))
    before, after = network(played), network([as_set_up(game) for game in played])
    assert (before.policy.argmax(1) == after.policy.argmax(1)).mean() > least


def test_a_workspaces_own_models_come_first_on_their_board(smoke, monkeypatch):
    monkeypatch.chdir(smoke)
    assert parse_player("alphago").on_board(9).model.folder == smoke / "out"
    assert parse_player("alphago").on_board(19).model.folder == SHIPPED_POLICY_VALUE
    assert parse_player("alphago,from=shipped").on_board(9).model.folder == SHIPPED_POLICY_VALUE
    assert parse_player("alphago,uses=rvp").on_board(19).model.folder == shipped_models(19)
    with pytest.raises(KeimaError, match="not pretrained for 13x13"):
        parse_player("policy,priors=rl").on_board(13)


def test_gtp_plays_on_any_board_straight_after_the_install(tmp_path):
    with gtp("alphago,sims=30,threads=1", cwd=tmp_path) as engine:
        assert re.fullmatch("[CDQR](3|4|16|17)", engine("genmove b"))
        assert re.fullmatch("[DEF][456]", engine("boardsize 9", "genmove b"))
        answer = engine("boardsize 13", "komi 0.5", "fixed_handicap 3", "genmove w")
        assert re.fullmatch("[C-L](3|4|10|11)|[CDKL][5-9]", answer)
        assert engine.quit() == "alphago,sims=30,threads=1 uses the model shipped/policy-value.\n"


def test_the_papers_search_on_another_board_is_refused_unless_it_needs_no_network():
    assert parse_player("alphago,uses=r", size=13).settings.uses == "r"
    with pytest.raises(KeimaError, match="not pretrained for 13x13"):
        parse_player("alphago,priors=sl", size=13)


def black_chance(state):
    with closing(parse_player("alphago,sims=20").bot()) as bot:
        value = bot.analyse(state, state.to_move)[0].value
    return (1 + (value if state.to_move == BLACK else -value)) / 2


@pytest.mark.parametrize(("size", "stones"), [(9, 4), (13, 6), (19, 9)])
def test_a_handicap_is_a_win_for_black_and_an_even_game_is_open(size, stones):
    handicap = MatchState(size, 0.5).with_handicap(fixed_handicap(size, stones))
    assert black_chance(handicap) > 0.85
    assert 0.25 < black_chance(MatchState(size, 7.5)) < 0.75
    assert black_chance(MatchState(size, 7.5 + size**2 // 2)) < 0.1


@pytest.mark.parametrize("passes", [0, 4])
def test_it_keeps_its_value_under_territory_rules_after_passes(passes, capsys):
    """Black has 27 points to White's 18, and every stone played inside them costs one."""
    walls = [tuple(p for p in range(81) if p % 9 in columns) for columns in ((1, 4), (5, 7))]
    state = MatchState(9, 6.5, "japanese", black_setup=walls[0], white_setup=walls[1])
    for point in (11, 29, 47, 65)[:passes]:
        state = state.after(BLACK, point).after(WHITE, state.pass_action)
    chance = black_chance(state)
    assert (chance > 0.5, capsys.readouterr().err) == (passes == 0, "")


def test_it_reads_ladders():
    assert count_right("alphago,from=shipped,sims=30", 12).total() >= 11


def test_zero_plays_straight_after_the_install(tmp_path):
    with gtp("zero,sims=30,threads=1", cwd=tmp_path) as engine:
        assert re.fullmatch("[CG][3467]|[DF][37]", engine("genmove b"))  # a 3-3 or a 3-4 point


def test_two_players_in_one_process_each_keep_their_threads(monkeypatch):
    monkeypatch.setenv("KEIMA_PRECISION", "bf16")  # so that torch runs them
    texts = {1: "alphago,uses=rvp,threads=2", 3: "zero,threads=3", 2: "q,threads=2"}
    players = {
        n: parse_player(f"{t},from=shipped,sims=2,devices=cpu", size=9).bot()
        for n, t in texts.items()
    }
    before, seen = torch.get_num_threads(), []
    with torch.nn.modules.module.register_module_forward_hook(
        lambda *_: seen.append(torch.get_num_threads())
    ):
        for threads, player in players.items():
            seen.clear()
            player.move(MatchState(9, 7.5), BLACK)
            assert set(seen) == {threads}
    torch.set_num_threads(before)


@pytest.mark.parametrize(
    "key", ["prior_temperature=1", "expansion_threshold=1", "mixing=0", "uses=v"]
)
def test_zero_refuses_a_key_that_it_would_ignore(key):
    with pytest.raises(KeimaError, match=f"zero does not use {key.partition('=')[0]}"):
        parse_player(f"zero,{key}")


def test_a_match_names_only_the_settings_that_a_player_uses():
    texts = ("alphago,from=shipped", "alphago,from=shipped,uses=rvp")
    joint, separate = differences([parse_player(text, size=9) for text in texts])
    assert ("score_weight=0.4" in joint, "mixing" in joint) == (True, False)
    assert "mixing=" in separate


def test_no_block_of_the_policy_value_network_is_dead(kgs_january):
    network = ZeroNetwork.load(SHIPPED_POLICY_VALUE)
    games = [r.replay(len(r.actions) // 2) for r in archive_records(kgs_january, 40)]
    planes = torch.from_numpy(network.encoder(games, np.zeros(len(games), np.uint8))).float()
    assert max(dead.float().mean() for dead in dead_units(network.trunk, planes).values()) < 0.25


@pytest.mark.parametrize(("size", "moves"), [(9, 20), (19, 120)])
def test_16_bit_integers_give_the_answers_of_floats(size, moves, kgs_january):
    records = starter_records()[:40] if size == 9 else archive_records(kgs_january, 40)
    games = [record.replay(min(moves, len(record.actions) // 2)) for record in records]
    fast, exact = (
        load_evaluator(SHIPPED_POLICY_VALUE, Placement("cpu", precision=precision))(games)
        for precision in ("auto", "fp32")
    )
    assert abs(fast.score - exact.score).mean() < 0.3
    assert (fast.policy.argmax(1) == exact.policy.argmax(1)).mean() >= 0.9
    assert np.array_equal(fast.score, exact.score) == (QUANTISED_LANES != LANES)
