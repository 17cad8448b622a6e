import numpy as np
import pytest
from support.pieces import after

from keima.data.replay_buffer import ReplayBuffer
from keima.data.store import GameStore, StoreWriter
from keima.games import find_game
from keima.games.chess_shogi.chess import Chess
from keima.games.chess_shogi.planes import PositionEncoder, encode
from keima.games.chess_shogi.shogi import Shogi
from keima.players.searching import uniform_evaluator
from keima.search.settings import ZeroSearchSettings
from keima.training.selfplay.resignation import NEVER
from keima.training.selfplay.settings import SelfPlaySettings
from keima.training.selfplay.zero import SelfPlay


def planes(position, history=8):
    return encode(type(position), [position.frames(history)])[0].astype(np.float32)


def plainly(position):
    """The pieces of all eight steps, square by square."""
    kind, names = type(position), list(position.pieces)
    step = 14 if kind is Chess else 45
    expected = np.zeros((8, 2 * len(names), kind.size, kind.size))
    for age in range(min(8, position.turn + 1)):
        board = kind(position.start).after(position.actions[: position.turn - age]).board()
        for square, piece in enumerate(board):
            row, column = divmod(square, kind.size)
            if position.is_second:
                row, column = kind.size - 1 - row, column if kind is Chess else 8 - column
            if piece:
                is_theirs = piece.isupper() == position.is_second
                expected[age, names.index(piece.upper()) + len(names) * is_theirs, row, column] = 1
    found = planes(position)[: 8 * step].reshape(8, step, kind.size, kind.size)
    return found[:, : 2 * len(names)], expected


@pytest.mark.parametrize("kind", [Chess, Shogi])
@pytest.mark.parametrize("moves", [0, 3, 90, 91])
def test_each_step_shows_the_pieces_to_the_mover(kind, moves):
    line = find_game(kind.name).opening(kind.size, moves, np.random.default_rng(moves))
    found, expected = plainly(kind().after(line))
    assert np.array_equal(found, expected)


def test_the_papers_counts():
    assert (planes(Chess()).shape, planes(Shogi()).shape) == ((119, 8, 8), (362, 9, 9))
    assert [PositionEncoder(Chess, 49).history, PositionEncoder(Shogi, 137).history] == [3, 3]


def test_the_other_planes_of_chess():
    position = after(Chess(), "h2h4 a7a6 h1h3 g8f6 h3h2 f6g8 h2h3")
    found = planes(position)
    assert (found[112:] == found[112:, :1, :1]).all()
    assert found[112:, 0, 0].tolist() == pytest.approx([1, 3 / 256, 1, 1, 0, 1, 0.05], abs=1e-3)
    assert found[[12, 13, 26], 0, 0].tolist() == [1, 0, 0]


def test_the_other_planes_of_shogi():
    found = planes(after(Shogi(), "7g7f 3c3d 8h2b+"))[:, 0, 0]
    assert found[28:45].tolist() == [0, 0, 0] + [0] * 7 + [0, 0, 0, 0, 0, 0.5, 0]
    assert not found[45 + 28 : 90].any()
    assert found[360:].tolist() == [1, 1 / 256]
    assert planes(after(Shogi(), "2h3h 8b7b 3h2h 7b8b " * 2))[28:31, 0, 0].tolist() == [1, 1, 0]


def self_play(kind, games, start, simulations=4, **settings):
    search = ZeroSearchSettings(simulations=simulations, method="gumbel", considered=simulations)
    generation = SelfPlay(search, SelfPlaySettings(**settings), 0, 1, NEVER, False)
    game = find_game(kind.name)
    return generation.play(games, game, start, uniform_evaluator(game))


def window_of(games, kind, folder):
    writer = StoreWriter(folder / "games", kind.size, kind.name)
    for game in games:
        writer.add(game)
    writer.close()
    return ReplayBuffer(
        {"1": GameStore(writer.folder)}, folder / "cache", False, PositionEncoder(kind, history=5)
    )


def test_a_mate_is_worth_more_than_a_lead_at_the_cap(tmp_path):
    start = Chess("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", move_cap=1, winning_lead=1)
    games = self_play(Chess, range(8), lambda _: start, simulations=32, sampled_moves=0)
    assert {game.record.actions for game in games} == {(start.parse("a1a8"),)}
    assert window_of(games, Chess, tmp_path).take(np.arange(8)).outcomes.tolist() == [1] * 8


@pytest.mark.parametrize("kind", [Chess, Shogi])
def test_training_sees_what_the_search_saw(kind, tmp_path):
    def start(rng):
        return kind(find_game(kind.name).few_pieces(rng), 20, 1)

    games = self_play(kind, range(6), start, full_search_share=0.5, fast_simulations=2)
    window = window_of(games, kind, tmp_path)
    sample = window.take(np.arange(len(window)))

    taught = [(game.record, turn) for game in games for turn in game.train_on]
    assert len(taught) == len(window) > 30
    assert {-0.5, 0.5} <= set(sample.outcomes)
    for row, (record, turn) in enumerate(taught):
        position = find_game(kind.name).replay(record, turn)
        assert sample.games[row] == position.frames(5)
        assert np.flatnonzero(sample.targets[row] >= 0).tolist() == sorted(position.legal_actions)
        end = kind(record.start, 20, 1).after(record.actions)
        assert sample.outcomes[row] == end.outcome() * (-1) ** (end.turn - turn)
