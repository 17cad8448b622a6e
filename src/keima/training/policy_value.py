"""Training of the policy-value network on labelled games of several board sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from keima.base.settings import Resources
from keima.data.positions import PositionDataset
from keima.games.go import GO
from keima.networks.hardware import Hardware
from keima.networks.torch_backend import network_evaluator
from keima.networks.trunks import dead_units
from keima.networks.zero import ZeroNetwork
from keima.training.batches import Batches, InterleavedBatches
from keima.training.module import entropy
from keima.training.returns import lambda_returns
from keima.training.settings import PolicyValueSettings
from keima.training.zero import ZeroModule

_ACTIVITY_POSITIONS = 64
_ROUND = 200  # the number of steps over which each board size gets its share


class PolicyValueModule(ZeroModule):
    settings: PolicyValueSettings

    def __init__(
        self,
        network: ZeroNetwork,
        archives: Sequence[PositionDataset],
        self_play: Sequence[PositionDataset],
        held_out: Mapping[str, PositionDataset],
        settings: PolicyValueSettings,
        resources: Resources,
        seed: int,
        keeps_judgement: bool = False,
    ) -> None:
        """Set up training. `archives` and `self_play` each hold one dataset for each board size.

        The first dataset in `archives` must have the main board size, `ingest.size`. `held_out`
        holds the datasets to measure for the learning curves. Each one's key is the prefix of its
        metrics, such as `validation`.

        With `keeps_judgement`, the ownership, the score and the winner are trained on the starting
        network's own predictions. Game results are so noisy that they would undo a distillation.
        """
        super().__init__(network, archives[0], True, settings, resources, seed)
        self._archives, self._self_play, self._held_out = archives, self_play, held_out
        sequences = int(settings.batch_size * settings.self_play_share) // settings.td.length
        self._played = sequences * settings.td.length
        mixed = {each.size for each in archives} & {each.size for each in self_play}
        share = 1 - self._played / settings.batch_size
        self._archive_shares = {GO.action_count(size): share for size in mixed}
        hardware = replace(Hardware.for_play(resources), threads=self.threads)
        self._start = network_evaluator(network, hardware).backend if keeps_judgement else None

    def batches(self) -> InterleavedBatches:
        """Return the training batches, which alternate between the board sizes.

        The setting `other_sizes_share` is the share of the steps that do not use the main board
        size. The other sizes divide those steps in proportion to their numbers of positions.
        """
        main, everything = self._archives[0].size, [*self._archives, *self._self_play]
        others = sorted({each.size for each in everything} - {main})
        lengths = [sum(len(each) for each in everything if each.size == size) for size in others]
        steps = _ROUND * self.settings.other_sizes_share
        counts = [int(np.ceil(steps * length / sum(lengths))) for length in lengths]
        kinds = [self._batches_of(size) for size in (main, *others)]
        return InterleavedBatches(kinds, [max(_ROUND - sum(counts), 1), *counts])

    def _batches_of(self, size: int) -> Batches:
        sources = [each for each in (*self._archives, *self._self_play) if each.size == size]
        whole, played = self.settings.batch_size, self._played
        counts = [whole - played, played] if len(sources) == 2 else [whole]
        parts = [(source, count) for source, count in zip(sources, counts, strict=True) if count]
        td = self.settings.td
        return Batches(parts, self._encoder, self.seed, self.ranks, td.length, td.stride)

    def training_step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return the batch's loss and metrics, using compiled code only for the main board size.

        Compiling for each of the other sizes would take longer than their steps do.
        """
        planes = self.hardware.planes(batch["planes"])
        is_main = planes.shape[2] == self._archives[0].size
        return (self._run if is_main else self._losses)(planes, self._relabelled(batch))

    def _relabelled(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return the batch with the starting network as its teacher, if its judgement is kept.

        That network's predictions are for equal players, so the gaps in rank become zero.
        """
        if not self._start:
            return batch
        outputs = self._start(batch["planes"].cpu().numpy())
        owners = self.hardware.send(torch.from_numpy(outputs["ownership"]))
        scale = self.hardware.send(torch.from_numpy(outputs["scale"]))
        scores = owners.sum(1) - batch["komis"]
        return batch | {
            "owners": owners,
            "scores": scores,
            "outcomes": (scores / scale / 2).tanh(),
            "rank_gaps": torch.zeros_like(scores),
        }

    def _returns(
        self, owners: Tensor, log_odds: Tensor, batch: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        if self._start or not self.network.training or (td := self.settings.td).length == 1:
            return {}
        predictions = torch.column_stack([owners, (log_odds / 2).tanh()])
        finals = torch.column_stack([batch["owners"], batch["outcomes"]])
        returns = lambda_returns(predictions, finals, batch["next_signs"], td.decay, td.length)
        return {"owners": returns[:, :-1], "outcomes": returns[:, -1]}

    def _policy_figures(self, logits: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return the policy's loss and metrics.

        The target is a teacher's policy if the batch has one, and otherwise the move that was
        played. Played moves are learnt only from archived games, and not from self-play. Their loss
        is averaged over the share of the whole batch that comes from archives, so it does not
        depend on how many archived positions this process happened to receive.
        """
        if "targets" in batch:  # the targets are a teacher's policy
            agrees = logits.argmax(1) == batch["moves"]
            return super()._policy_figures(logits, batch) | {"agreement": agrees.float().mean()}
        losses = F.cross_entropy(logits, batch["moves"], reduction="none") * batch["move_weights"]
        share = self._archive_shares.get(logits.shape[1], 1) if self.network.training else 1
        return {"policy_loss": losses.mean() / share, "entropy": entropy(logits)}

    def measure(self) -> dict[str, float]:
        self.network.eval()
        figures = {
            f"{prefix}_{name}": figure
            for prefix, positions in self._held_out.items()
            for name, figure in self._mean_losses(positions).items()
        }
        figures |= self._dead_share()
        self.network.train()
        return figures

    def _dead_share(self) -> dict[str, float]:
        """Return the metric `dead_units`: the share of channels that are never active.

        It counts the channels after each residual block's first convolution, on a sample of the
        training positions. The result is empty unless the trunk is residual and has no batch norm.
        """
        shape, positions = self.network.architecture, self._archives[0]
        if shape.trunk != "residual" or shape.batch_norm:
            return {}
        games = positions.take(positions.spread(_ACTIVITY_POSITIONS)).games
        planes = torch.from_numpy(self.network.encoder(games, np.zeros(len(games), np.uint8)))
        dead = dead_units(self.network.trunk, self.hardware.send(planes).float())
        return {"dead_units": float(torch.cat(list(dead.values())).float().mean())}

    def _mean_losses(self, positions: PositionDataset) -> dict[str, float]:
        found: dict[str, list[float]] = {}
        for sample in positions.samples(positions.spread(self.settings.validation_positions)):
            arrays = self._encoder(sample, np.zeros(len(sample.games), np.uint8))
            batch = {name: self.hardware.send(torch.from_numpy(a)) for name, a in arrays.items()}
            with torch.no_grad():
                losses = self._losses(batch["planes"].float(), self._relabelled(batch))
            for name, loss in losses.items():
                found.setdefault(name, []).append(float(loss))
        return {name: float(np.mean(losses)) for name, losses in found.items()}
