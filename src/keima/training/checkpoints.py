"""The state of a training run, as one file of tensors and plain values."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch

from keima.base.errors import KeimaError
from keima.base.files import atomic_write

FORMAT = 1
CHECKPOINT = "checkpoint.pt"

Curves = list[dict[str, float]]
"""The learning curves: one row of metrics for each point, including its `step`."""


@dataclass
class Checkpoint:
    step: int = 0
    """The number of steps done."""
    curves: Curves = field(default_factory=list)
    sums: dict[str, torch.Tensor] = field(default_factory=dict)
    """The sums of the training metrics since the last point of the learning curves."""
    module: dict[str, Any] = field(default_factory=dict)
    optimizer: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        content = io.BytesIO()  # torch would report a full disk as a RuntimeError
        torch.save({"format": FORMAT, **vars(self)}, content)
        with atomic_write(path) as draft:
            draft.write_bytes(content.getbuffer())

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            content = torch.load(path, map_location="cpu", weights_only=True)
            if content.pop("format") <= FORMAT:
                return cls(**content)
        except Exception as fault:  # torch raises many types of error for a file it cannot read
            raise KeimaError(f"{path} is damaged. Delete it to train afresh.") from fault
        raise KeimaError(f"{path} is a checkpoint of a newer format. Upgrade Keima.")
