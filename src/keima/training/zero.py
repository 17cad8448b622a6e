"""The two-headed network learns a search's policy, or a human's move, and who won."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from keima.base.settings import Resources
from keima.data.samples import Examples, Sample
from keima.games.chess_shogi import KINDS, Position
from keima.games.chess_shogi.planes import encode
from keima.go.planes import encode_history
from keima.networks.heads import ownership_loss
from keima.networks.zero import ZeroNetwork
from keima.training.batches import Batches, Encoder, labels
from keima.training.module import TrainingModule
from keima.training.settings import ZeroTrainingSettings


class ZeroModule(TrainingModule):
    has_fixed_shapes = True
    settings: ZeroTrainingSettings

    def __init__(
        self,
        network: ZeroNetwork,
        source: Examples,
        symmetries: bool,
        settings: ZeroTrainingSettings,
        resources: Resources,
        seed: int,
    ) -> None:
        super().__init__(settings, resources, seed)
        self.network: ZeroNetwork = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._run = torch.compile(self._losses) if resources.compile else self._losses
        kind = KINDS.get(network.description.game)
        self._source = source
        self._encoder: Encoder = partial(_encode_frames, kind) if kind else _Encoder(symmetries)

    def batches(self) -> Batches:
        sources = [(self._source, self.settings.batch_size)]
        return Batches(sources, self._encoder, self.seed, self.ranks)

    def training_step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return self._run(self.hardware.planes(batch["planes"]), batch)

    def measure(self) -> dict[str, float]:
        return {}

    def _losses(self, planes: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """A game with no result teaches only the policy."""
        network, settings, outcomes = self.network, self.settings, batch["outcomes"]
        features = network.trunk(planes)
        logits = network.policy(features).float()
        targets = batch.get("targets", batch["moves"])
        if network.description.game != "go":  # as in AlphaZero, illegal moves are masked
            logits, targets = logits.masked_fill(targets.isnan(), -1e4), targets.nan_to_num()
        errors = (network.value(features) - outcomes.nan_to_num()) * ~outcomes.isnan()
        figures = {
            "policy_loss": F.cross_entropy(logits, targets),
            "value_loss": errors.square().mean(),
        }
        loss = figures["policy_loss"] + settings.value_weight * figures["value_loss"]
        if "owners" in batch:
            figures["ownership_loss"] = ownership_loss(network.value, features, batch["owners"])
            loss = loss + settings.ownership_weight * figures["ownership_loss"]
        return {"loss": loss, **figures}


@dataclass(frozen=True)
class _Encoder:
    has_symmetries: bool

    def __call__(self, sample: Sample, symmetries: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
        symmetries = symmetries if self.has_symmetries else np.zeros_like(symmetries)
        return {"planes": encode_history(sample.games, symmetries)} | labels(sample, symmetries)


def _encode_frames(
    kind: type[Position], sample: Sample[bytes], _: NDArray[np.uint8]
) -> dict[str, NDArray[Any]]:
    assert sample.targets is not None
    return {
        "planes": encode(kind, sample.games),
        "moves": sample.moves,
        "outcomes": sample.outcomes,
        "targets": sample.targets,
    }
