"""Training of the 2016 paper's two pattern-based policies, together and on the same batches.

The rollout policy plays the rollouts. The tree policy has more features, and gives the search its
priors until the policy network's are ready.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from keima.base.settings import Resources
from keima.data.positions import PositionDataset
from keima.data.samples import Sample
from keima.networks.accuracy import move_scores, summarise_moves
from keima.networks.rollout import Patterns, RolloutPolicy
from keima.training.batches import Batches
from keima.training.module import TrainingModule
from keima.training.settings import RolloutSettings


@dataclass(frozen=True)
class _FeatureEncoder:
    """A function that turns positions into a batch that lists the patterns that each move matches.

    Patterns are the same under every symmetry, so positions are not rotated or reflected.
    """

    patterns: Patterns

    def __call__(self, sample: Sample, _: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
        batch = {"moves": sample.moves}
        for rows in ("rollout", "tree"):
            active = self.patterns.features.active(sample.games, tree_rows=rows == "tree")
            batch[f"{rows}_cells"], batch[f"{rows}_features"] = active
        return batch


class PatternModule(TrainingModule):
    def __init__(
        self,
        start: RolloutPolicy,
        train: PositionDataset,
        validation: PositionDataset,
        settings: RolloutSettings,
        resources: Resources,
        seed: int,
    ) -> None:
        super().__init__(settings, resources, seed)
        self._patterns, self._train, self._validation = start.patterns, train, validation
        self._held_out = validation.spread(settings.validation_positions)[self.ranks.share]
        self.rollout = nn.Parameter(torch.tensor(start.weights["rollout"]))
        self.tree = nn.Parameter(torch.tensor(start.weights["tree"]))

    def policy(self) -> RolloutPolicy:
        rollout, tree = (w.detach().cpu().numpy().copy() for w in (self.rollout, self.tree))
        return RolloutPolicy(self._patterns, rollout, tree)

    def save(self, folder: Path, **description: Any) -> None:
        self.policy().save(folder, self._train.size, **description)

    def batches(self) -> Batches:
        sources = [(self._train, self.settings.batch_size)]
        return Batches(sources, _FeatureEncoder(self._patterns), self.seed, self.ranks)

    def training_step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        moves, points = batch["moves"], self._train.size**2

        def add(logits: Tensor, weights: Tensor, rows: str) -> Tensor:
            terms = weights.index_select(0, batch[f"{rows}_features"])
            return logits.index_add(0, batch[f"{rows}_cells"], terms)

        # A move has an active feature if and only if it is sensible.
        blank = self.rollout.new_full((len(moves) * points,), -1e4)
        blank[batch["rollout_cells"]] = 0
        sensible = blank.view(-1, points).gather(1, moves[:, None])[:, 0] == 0

        def loss(logits: Tensor) -> Tensor:
            each = F.cross_entropy(logits.view(-1, points), moves, reduction="none")
            return (each * sensible).mean()

        rollout_loss = loss(add(blank, self.rollout, "rollout"))
        tree_loss = loss(add(add(blank, self.tree, "rollout"), self.tree, "tree"))
        return {
            "loss": rollout_loss + tree_loss,
            "rollout_loss": rollout_loss.detach(),
            "tree_loss": tree_loss.detach(),
        }

    def measure(self) -> dict[str, float]:
        policy, figures = self.policy(), dict[str, float]()
        for prefix, logits in (("", policy.policy), ("tree_", policy.tree_policy)):
            scores = move_scores(logits, self._validation.samples(self._held_out))
            summary = summarise_moves(self.ranks.pool(scores))
            figures |= {f"validation_{prefix}{n}": summary[n] for n in ("top1", "cross_entropy")}
        return figures
