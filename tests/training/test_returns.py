"""TD(λ): the sequences of positions in a batch, and their returns."""

import numpy as np
import pytest
import torch
from support.games import starter_records

from keima.data.ownership import OwnershipDataset
from keima.data.store import GameStore, StoredGame, StoreWriter
from keima.games.go import GO
from keima.training.batches import Batches, PlaneEncoder
from keima.training.ranks import Ranks
from keima.training.returns import lambda_returns

NAN = float("nan")


@pytest.mark.parametrize(
    ("finals", "decay", "expected"),
    [
        ([1, -1, -1, 1], 1.0, [1, -1, -1, 1]),
        ([1, -1, -1, 1], 0.0, [-0.2, 0.6, -1, 1]),
        ([1, -1, -1, 1], 0.5, [0, -0.2, -1, 1]),
        ([NAN, NAN, NAN, 1], 0.5, [-0.4, 0.6, NAN, 1]),
    ],
)
def test_a_return_mixes_later_predictions_with_the_end(finals, decay, expected):
    predictions, signs = torch.tensor([[0.9, 0.2, 0.6, 0.3], [-1, 1, 0, 0]])
    found = lambda_returns(
        predictions[:, None], torch.tensor(finals)[:, None] * 1.0, signs, decay, 3
    )
    assert found.flatten().tolist() == pytest.approx(expected, abs=1e-6, nan_ok=True)


def batch_of(folder, games, step, ranks):
    if not (folder / "games").exists():
        writer, rng = StoreWriter(folder / "games", 9), np.random.default_rng(0)
        for record in starter_records()[:games]:
            owners = tuple(rng.integers(-100, 101, 81).tolist())
            writer.add(StoredGame(record, "", "train", black_ownership=owners))
        writer.close()
    positions = OwnershipDataset(GameStore(folder / "games"), folder / "cache", "train")
    encoder = PlaneEncoder(GO.encoder("features"))
    return Batches([(positions, 48), (positions, 16)], encoder, 0, ranks, length=8, stride=3)[step]


@pytest.mark.parametrize("games", [1, 30])
def test_linked_rows_have_the_same_end_under_the_same_symmetry(tmp_path, games):
    for step in range(10):
        batch = batch_of(tmp_path, games, step, Ranks())
        signs, owners = batch["next_signs"], batch["owners"]
        linked = np.flatnonzero(signs)
        assert len(linked) > 40
        assert (owners[linked] == signs[linked, None] * owners[linked + 1]).all()


def test_ranks_share_out_whole_sequences(tmp_path):
    def rows(batch):
        return [(p.tobytes(), s) for p, s in zip(batch["planes"], batch["next_signs"], strict=True)]

    parts = [rows(batch_of(tmp_path, 30, 2, Ranks(rank, 4))) for rank in range(4)]
    assert list(map(len, parts)) == [16] * 4
    whole = rows(batch_of(tmp_path, 30, 2, Ranks()))
    assert sorted(row for part in parts for row in part) == sorted(whole)
