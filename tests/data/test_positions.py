import pickle
from dataclasses import replace

import numpy as np
import pytest
from support.games import make_positions, make_store, random_record, split_board, starter_records

from keima import KeimaError
from keima._native.shuffle import draw
from keima.data.positions import PositionDataset
from keima.data.store import GameStore
from keima.go.record import Record


def everything(positions):
    return positions.take(np.arange(len(positions)))


def test_each_stone_played_is_one_position(tmp_path):
    records = [random_record(7, seed) for seed in range(5)]
    positions = pickle.loads(pickle.dumps(make_positions(tmp_path, records)))
    sample = everything(positions)
    expected = [(r, turn) for r in records for turn, move in enumerate(r.actions) if move != 49]
    assert sample.moves.tolist() == [record.actions[turn] for record, turn in expected]
    for game, (record, turn) in zip(sample.games, expected, strict=True):
        assert (game.stones() == record.replay(turn).stones()).all()


def test_labels_alternate_in_sign_along_a_game(tmp_path):
    records = [Record(9, 7.5, (n, 10, 11, 81, 12), result=r) for n, r in enumerate(["B+R", "W+1"])]
    outcomes = everything(make_positions(tmp_path, records)).outcomes
    assert outcomes.tolist() == [1, -1, 1, 1, -1, 1, -1, -1]


def test_a_draw_is_labelled_zero(tmp_path):
    record = replace(Record.of(split_board(komi=9), "", ""), actions=(0, 1))
    assert everything(make_positions(tmp_path, [record])).outcomes.tolist() == [0, 0]


def test_a_value_network_learns_only_from_even_games_with_a_result(tmp_path):
    even = Record(9, 6.5, (0,), result="B+R")
    changes = [{"komi": 0.5}, {"result": "B+T"}, {"result": ""}, {"black_setup": (40,)}]
    store = make_store(tmp_path / "s", [even, *(replace(even, actions=(1,), **c) for c in changes)])
    assert everything(PositionDataset(store, tmp_path, value_komi=7.5)).moves.tolist() == [0]


def test_a_damaged_store_is_refused(tmp_path):
    with pytest.raises(KeimaError, match="not a game store"):
        GameStore(tmp_path)
    store = make_store(tmp_path / "games", starter_records()[:3])
    next(store.folder.glob("*.parquet")).write_bytes(b"PAR1")
    with pytest.raises(KeimaError, match="damaged"):
        list(store)


@pytest.mark.parametrize("count", [1, 2, 3, 64, 65, 1000])
def test_an_epoch_takes_every_example_once(count):
    for epoch in draw(np.arange(3 * count), count, seed=5)[0].reshape(3, count):
        assert sorted(epoch) == list(range(count))


def test_the_shuffle_is_a_pure_function_that_mixes_well():
    indices, symmetries = draw(np.arange(20_000), 10_000, seed=0)
    assert draw(np.array([12_345]), 10_000, seed=0)[0] == indices[12_345]
    first, other_seed = indices[:10_000], draw(np.arange(10_000), 10_000, seed=1)[0]
    for order in (np.arange(10_000), np.roll(first, 1), indices[10_000:], other_seed):
        assert abs(np.corrcoef(first, order)[0, 1]) < 0.04
    assert np.bincount(symmetries) == pytest.approx([2500] * 8, rel=0.08)
