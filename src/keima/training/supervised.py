"""Training of the SL policy and the value network, which both learn from stored positions."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from keima.base.settings import Resources
from keima.data.positions import PositionDataset
from keima.networks.accuracy import move_scores, summarise_moves, summarise_values, value_scores
from keima.networks.heads import TerritoryHead, ownership_loss
from keima.networks.networks import Network, ValueNetwork
from keima.training.batches import Batches, PlaneEncoder
from keima.training.module import StoredPositionsModule, entropy
from keima.training.settings import SlSettings, ValueSettings

_RULED_OUT = 16.0  # -ln of a probability of about one in ten million


class _Supervised(StoredPositionsModule):
    def __init__(
        self,
        network: Network,
        train: Sequence[tuple[PositionDataset, int]],
        validation: PositionDataset,
        settings: SlSettings | ValueSettings,
        resources: Resources,
        seed: int,
    ) -> None:
        """Set up training.

        `train` lists pairs of a dataset and the number of positions that it gives to each batch.
        """
        super().__init__(network, settings, resources, seed)
        self._train, self._validation = train, validation
        self._held_out = validation.spread(settings.validation_positions)[self.ranks.share]

    def batches(self) -> Batches:
        return Batches(self._train, PlaneEncoder(self.network.encoder), self.seed, self.ranks)


class PolicyModule(_Supervised):
    """The SL policy's trainer, which maximises the likelihood of the moves played."""

    settings: SlSettings

    def _losses(self, planes: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        logits = self.network(planes)
        losses = cross_entropies = F.cross_entropy(logits, batch["moves"], reduction="none")
        if self.settings.weighting == "result":
            # A loser's move could be made less likely without limit, so its loss is clamped.
            weights = batch["outcomes"].nan_to_num()
            losses = torch.where(weights < 0, losses.clamp(max=_RULED_OUT), losses) * weights
        return {
            "loss": self._plugin({"policy": logits}, batch) if self._plugin else losses.mean(),
            "train_cross_entropy": cross_entropies.mean(),
            "entropy": entropy(logits),
            "train_top1": (logits.argmax(1) == batch["moves"]).float().mean(),
        }

    def measure(self) -> dict[str, float]:
        samples = self._validation.samples(self._held_out)
        scores = self.ranks.pool(move_scores(self.evaluator(self.network), samples))
        return {f"validation_{name}": each for name, each in summarise_moves(scores).items()}


class ValueModule(_Supervised):
    """The value network's trainer, which minimises the squared error of the outcomes.

    If the batches have ownership labels, it minimises the ownership loss too.
    """

    network: ValueNetwork
    settings: ValueSettings

    def _losses(self, planes: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        features, head = self.network.trunk(planes), self.network.head
        values = head(features)
        error = F.mse_loss(values, batch["outcomes"])
        loss = self._plugin({"value": values}, batch) if self._plugin else error
        if "owners" not in batch:
            return {"loss": loss, "train_mse": error.detach()}
        assert isinstance(head, TerritoryHead)
        ownership = ownership_loss(head.owners(features), batch["owners"])
        loss = loss + self.settings.ownership_weight * ownership
        return {"loss": loss, "train_mse": error, "ownership_loss": ownership}

    def measure(self) -> dict[str, float]:
        samples = self._validation.samples(self._held_out)
        scores = self.ranks.pool(value_scores(self.evaluator(self.network), samples))
        return {f"validation_{name}": each for name, each in summarise_values(scores).items()}
