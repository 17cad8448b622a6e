"""Run under torchrun: trains on 64 numbered positions, and writes down what each rank saw."""

import json
import sys
from pathlib import Path

import numpy as np
import torch

from keima.base.settings import Resources
from keima.data.positions import PositionDataset
from keima.data.store import GameStore
from keima.training.batches import Batches
from keima.training.fit import fit
from keima.training.module import TrainingModule
from keima.training.settings import TrainingSettings


def number(sample, symmetries):
    return {"numbers": sample.moves}


class Counter(TrainingModule):
    def __init__(self, positions):
        settings = TrainingSettings(steps=16, batch_size=8, learning_rate=0.1)
        super().__init__(settings, Resources(device="cpu", cores=1, loader_workers=2), seed=0)
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.positions, self.seen = positions, []

    def batches(self):
        return Batches([(self.positions, 8)], number, self.seed, self.ranks)

    def training_step(self, batch):
        self.seen.append(batch["numbers"].tolist())
        return {"loss": self.weight * batch["numbers"].float().mean()}

    def measure(self):
        """Held-out sets that leave one rank with more, and with none."""
        shares = {count: np.arange(1.0, count + 1)[self.ranks.share] for count in (11, 1)}
        return {
            f"sum_of_{n}": float(self.ranks.pool({"x": x})["x"].sum()) for n, x in shares.items()
        }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    counter = Counter(PositionDataset(GameStore(folder / "games"), folder / "cache"))
    (point,) = fit(counter, folder)
    (folder / f"rank-{counter.ranks.rank}.json").write_text(json.dumps([counter.seen, point]))
