"""This process's place among the processes (ranks) that torchrun started to train together."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch.distributed
from numpy.typing import NDArray


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    on_this_node: int = 1

    @classmethod
    def from_environment(cls) -> Self:
        names = {"RANK": 0, "WORLD_SIZE": 1, "LOCAL_WORLD_SIZE": 1}
        return cls(*(int(os.environ.get(name, default)) for name, default in names.items()))

    @property
    def share(self) -> slice:
        """The slice that selects this process's part of a list that all the processes divide.

        With 4 processes, the one with rank 1 gets items 1, 5, 9 and so on. The parts may differ in
        length, and none is padded.
        """
        return slice(self.rank, None, self.count)

    def pool(self, scores: Mapping[str, NDArray[np.float64]]) -> dict[str, NDArray[np.float64]]:
        """Return each array of `scores`, concatenated with its counterparts from other processes.

        Every training process must call this method, and each gets the same result.
        """
        if self.count == 1:
            return dict(scores)
        everyone: list[Any] = [None] * self.count
        torch.distributed.all_gather_object(everyone, scores)
        return {name: np.concatenate([part[name] for part in everyone]) for name in scores}
