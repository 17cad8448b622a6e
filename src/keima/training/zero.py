"""Training of one network's policy and value together, with AlphaGo Zero's loss.

The policy learns a search's move probabilities or a human's move. The value learns the outcome.
"""

import torch.nn.functional as F
from torch import Tensor

from keima.base.settings import Resources
from keima.data.samples import Examples
from keima.games import find_game
from keima.networks.heads import (
    ScoreHead,
    TerritoryHead,
    ownership_loss,
    ownership_of,
    score_loss,
    teacher_score_loss,
)
from keima.networks.zero import ZeroNetwork
from keima.training.batches import Batches, PlaneEncoder
from keima.training.module import Steps, StoredPositionsModule, entropy
from keima.training.settings import ZeroTrainingSettings


class ZeroModule(StoredPositionsModule):
    network: ZeroNetwork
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
        super().__init__(network, settings, resources, seed)
        game = find_game(network.description.game)
        self._masks_illegal_moves = game.masks_illegal_moves
        self._source = source
        self._weights = {
            "value_loss": settings.value_weight,
            "ownership_loss": settings.ownership_weight,
            "score_loss": settings.score_weight,
        }
        self._encoder = PlaneEncoder(network.encoder, game, symmetries)

    def batches(self) -> Steps:
        sources = [(self._source, self.settings.batch_size)]
        return Batches(sources, self._encoder, self.seed, self.ranks)

    def measure(self) -> dict[str, float]:
        return {}

    def _losses(self, planes: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return the batch's loss and metrics. A game with no result trains only the policy."""
        network, outcomes = self.network, batch["outcomes"]
        (logits, features), head = network.policy_and_features(planes), network.value
        figures, outputs = self._policy_figures(logits, batch), {"policy": logits}
        if isinstance(head, ScoreHead):
            owners, scale = head(features, batch.get("rank_gaps"))
            outputs |= {"ownership": ownership_of(owners), "scale": scale}
            lead, final = outputs["ownership"].sum(1), batch["owners"].sum(1)
            log_odds = (lead - batch["komis"]) / scale
            returns = self._returns(outputs["ownership"], log_odds, batch)
            batch = batch | returns
            outcomes, target = batch["outcomes"], batch["owners"].sum(1) if returns else None
            figures["value_loss"] = F.binary_cross_entropy_with_logits(
                log_odds, (outcomes.nan_to_num() + 1) / 2, ~outcomes.isnan()
            )
            figures["ownership_loss"] = ownership_loss(owners, batch["owners"])
            if "scores" in batch:
                errors = lead - batch["komis"] - batch["scores"]
                figures["score_loss"] = teacher_score_loss(errors)
                figures["score_error"] = errors.abs().mean()
            else:
                figures["score_loss"] = score_loss(lead, scale, final, target)
        else:
            outputs["value"] = head(features)
            errors = (outputs["value"] - outcomes.nan_to_num()) * ~outcomes.isnan()
            figures["value_loss"] = errors.square().mean()
            if isinstance(head, TerritoryHead):
                outputs["ownership"] = ownership_of(owners := head.owners(features))
                figures["ownership_loss"] = ownership_loss(owners, batch["owners"])
        if self._plugin:
            return {"loss": self._plugin(outputs, batch), **figures}
        loss = figures["policy_loss"]
        for name, weight in self._weights.items():
            if name in figures:
                loss = loss + weight * figures[name]
        return {"loss": loss, **figures}

    def _returns(
        self, owners: Tensor, log_odds: Tensor, batch: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        """Return targets to train on in place of the batch's `owners` and `outcomes`.

        The batch's own targets come from the end of each game, and by default they are kept: the
        result is empty. A subclass may return TD(λ) targets. This is called only for a network that
        predicts the score.
        """
        return {}

    def _policy_figures(self, logits: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        targets = batch.get("targets", batch["moves"])
        if self._masks_illegal_moves:
            logits, targets = logits.masked_fill(targets.isnan(), -1e4), targets.nan_to_num()
        return {"policy_loss": F.cross_entropy(logits, targets), "entropy": entropy(logits)}
