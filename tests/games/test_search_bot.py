import time

import chess
import cshogi
import numpy as np
import pytest

from keima.frontends.protocols.uci import read_limits
from keima.games import find_game
from keima.games.chess_shogi.chess import Chess
from keima.games.chess_shogi.shogi import Shogi
from keima.go import BLACK, WHITE
from keima.players.engine.search_bot import SearchBot
from keima.players.engine.settings import EngineSettings
from keima.players.engine.time_control import Limits
from keima.players.searching import SearchPlayer, uniform_evaluator
from keima.search.interface import Evaluators
from keima.search.settings import ZeroSearchSettings


def engine(sims=None, kind=Chess):
    game = find_game(kind.name)
    return SearchBot(
        game, uniform_evaluator(game), EngineSettings(sims=sims, exploration=1.25, virtual_loss=1)
    )


def go(words):
    return read_limits(Chess(), words.split())


def for_the_other_colour(kind, start):
    if kind is Chess:
        return chess.Board(start).mirror().fen()
    return cshogi.rotate_sfen(start)


def mates_in(position, moves):
    """The actions that force mate, by trying everything."""

    def is_lost(then):
        if then.is_over or moves == 1:
            return then.is_over and then.outcome() < 0
        return all(mates_in(then.after([reply]), moves - 1) for reply in then.legal_actions)

    actions = () if position.is_over else position.legal_actions
    return [action for action in actions if is_lost(position.after([action]))]


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(
    ("kind", "start", "moves", "sims"),
    [
        (Chess, "r1bqkb1r/pppp1ppp/2n2n2/4p2Q/2B1P3/8/PPPP1PPP/RNB1K1NR w KQkq - 4 4", 1, 200),
        (Chess, "6nb/5Ppk/7p/8/8/8/8/K5R1 w - - 0 1", 1, 200),
        (Chess, "kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1", 2, 6000),
        (Chess, "r5k1/5ppp/8/8/8/8/4RPPP/4R1K1 w - - 0 1", 2, 6000),
        (Shogi, "4k4/9/4P4/9/9/9/9/9/4K4 b G 1", 1, 300),
        (Shogi, "7kl/9/5+P3/9/9/9/9/9/4K4 b GS 1", 2, 20_000),
    ],
)
def test_a_uniform_search_finds_mates(kind, start, moves, sims, turned):
    position = kind(for_the_other_colour(kind, start) if turned else start)
    search = engine(sims, kind)
    action = search.move(position, position.to_move)
    assert position.is_second == turned
    assert moves == 1 or not mates_in(position, 1)
    assert action in mates_in(position, moves)
    best = search.candidates()[0]
    assert best.visits == max(move.visits for move in search.candidates())
    assert best.value > 0.5


@pytest.mark.parametrize("method", ["puct", "gumbel"])
@pytest.mark.parametrize(
    ("kind", "start", "mate"),
    [
        (Chess, "6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", "a1a8"),
        (Shogi, "4k4/9/4P4/9/9/9/9/9/4K4 b G 1", "G*5b"),
    ],
)
def test_a_tournament_player_takes_a_mate_that_it_never_searched(kind, start, mate, method):
    game = find_game(kind.name)
    player = SearchPlayer(
        game,
        Evaluators.of(uniform_evaluator(game)),
        ZeroSearchSettings(method=method, simulations=1),
    )
    rngs = [np.random.default_rng(seed) for seed in range(4)]
    assert player.choose([kind(start)] * 4, rngs) == [kind(start).parse(mate)] * 4


def test_the_subtree_is_kept_within_a_game():
    search, start = engine(2000), Chess()
    later = start.after([search.move(start, WHITE)])
    visits = search.candidates()[0].visits
    search.set_position(later)
    assert sum(move.visits for move in search.candidates()) == visits - 1 > 50
    search.set_position(start)
    assert search.candidates()[0].visits == 0


def test_it_chooses_among_the_moves_that_it_is_given():
    search, start = engine(100), Chess("6k1/5ppp/8/8/8/8/8/R5K1 w - - 0 1")
    assert start.text(search.move(start, WHITE, Limits(only=(start.parse("g1g2"),)))) == "g1g2"
    assert start.text(search.move(start, WHITE)) == "a1a8"


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("wtime 60000 btime 6000", 1.95),
        ("wtime 60000 movestogo 1", 29.95),
        ("wtime 1000 winc 5000", 0.45),
        ("wtime 0 byoyomi 10000", 9.95),
        ("wtime 1200", 0.02),
    ],
)
def test_a_clock_is_used_and_never_overspent(words, seconds):
    assert go(words).clocks[WHITE].allot_evenly() == pytest.approx(seconds)


def test_the_other_limits_of_go():
    assert go("movetime 3000 depth 2 nodes 500") == Limits(sims=400, seconds=pytest.approx(2.95))
    assert list(go("btime 5000").clocks) == [BLACK]


def test_a_forced_move_gets_one_slice_of_search():
    search, slices = engine(), []
    search.set_position(Chess("7k/8/8/8/8/8/1q6/K7 w - - 0 1"))
    search.think(go("wtime 600000"), time.monotonic(), lambda: slices.append(1) or True)
    assert len(slices) == 1
