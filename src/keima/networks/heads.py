"""Value heads, which map [batch, width, size, size] to [batch] values from -1 to 1."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from keima.networks.core_backend import LEAST_VARIANCE
from keima.networks.settings import ZeroValueHead

_HIDDEN = 256
_HUBER_POINTS = 3.0


def value_head(
    kind: ZeroValueHead | None, width: int, size: int, norm: bool = False, rectified: bool = False
) -> nn.Module:
    """Create a value head of the given kind.

    `norm` and `rectified` add a batch norm and a ReLU after the dense head's convolution, as in
    AlphaGo Zero.
    """
    if kind == "score":
        return ScoreHead(width)
    if kind == "territory":
        return TerritoryHead(width, size)
    if kind == "pooled":
        return _Dense(width, nn.Conv2d(width, width, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(1))
    layers: list[nn.Module] = [nn.Conv2d(width, 1, 1)]
    if norm:
        layers.append(nn.BatchNorm2d(1))
    if rectified:
        layers.append(nn.ReLU())
    return _Dense(size**2, *layers)


class _Dense(nn.Sequential):
    def __init__(self, inputs: int, *first: nn.Module) -> None:
        layers = nn.Linear(inputs, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1)
        super().__init__(*first, nn.Flatten(), *layers)

    def forward(self, features: Tensor) -> Tensor:
        values: Tensor = super().forward(features)  # type: ignore[no-untyped-call]
        return values.squeeze(1).float().tanh()


class TerritoryHead(nn.Module):
    """A value head that predicts who will own each point, and derives the value from the sum.

    A small MLP on the features' mean over the board predicts how large a sum is needed to win, and
    how far to trust the sum. The game's result trains this MLP but not the ownership output, since
    the result is a far noisier label than ownership.
    """

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self._size = size
        self.points = nn.Linear(width, 1)
        self.outlook = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))
        nn.init.zeros_(self.points.weight)
        nn.init.zeros_(self.points.bias)

    def owners(self, features: Tensor) -> Tensor:
        """Return the log odds that the side to move will own each point, as [batch, point]."""
        logits: Tensor = self.points(features.permute(0, 2, 3, 1))
        return logits.flatten(1).float()

    def forward(self, features: Tensor) -> Tensor:
        lead = (self.owners(features).detach() / 2).tanh().sum(1) / self._size
        offset, sureness = self.outlook(features.mean((2, 3))).float().unbind(1)
        return torch.tanh((lead + offset) * F.softplus(sureness))


class ScoreHead(nn.Module):
    """A head that predicts the final lead in area as a logistic distribution, on any board size.

    It predicts an expected owner and a variance for each point. Summed over the board, these give
    the distribution's mean and its squared scale. The probability of winning at any komi follows.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.points = nn.Linear(width, 3)
        nn.init.zeros_(self.points.weight)
        nn.init.zeros_(self.points.bias)

    def forward(self, features: Tensor, rank_gaps: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return who will own each point, and how uncertain the final lead is.

        The first result is the log odds that the side to move will own each point, as [batch,
        point]. The second is the scale of the lead's logistic distribution, as [batch].

        `rank_gaps` says how many ranks stronger the side to move is, and is given in training. In
        human games White is the stronger player when there is a handicap, so without it handicap
        stones would seem worthless. In play, the players are assumed to be equally strong.
        """
        per_point: Tensor = self.points(features.permute(0, 2, 3, 1)).flatten(1, 2).float()
        logits, per_rank, variance = per_point.unbind(2)
        if rank_gaps is not None:
            logits = logits + per_rank * rank_gaps[:, None] / 4
        return logits, (F.softplus(variance).sum(1) + LEAST_VARIANCE).sqrt()


def ownership_of(logits: Tensor) -> Tensor:
    """Convert ownership log odds to expected ownership, from -1 to 1."""
    return (logits / 2).tanh()


def ownership_loss(logits: Tensor, owners: Tensor) -> Tensor:
    """Return the mean cross-entropy of predicting who owns each point, as in KataGo (Wu, 2019).

    `owners` is 1 for a point of the side to move, and -1 for one of the opponent. A point whose
    owner is NaN contributes zero.
    """
    shares, known = (owners.nan_to_num() + 1) / 2, ~owners.isnan()
    return F.binary_cross_entropy_with_logits(logits, shares, weight=known)


def score_loss(lead: Tensor, scale: Tensor, final: Tensor, target: Tensor | None = None) -> Tensor:
    """Return the negative log-likelihood of the games' `final` leads in points.

    The prediction is a logistic distribution with mean `lead` and this `scale`. A final lead of NaN
    contributes zero. If a less noisy estimate `target` is given, `lead` is trained on that, and
    only `scale` is trained on `final`.
    """
    if target is None:
        return _logistic_loss(lead, scale, final)
    of_lead = _logistic_loss(lead, scale.detach(), target)
    return _logistic_loss(lead.detach(), scale, final) + (of_lead - of_lead.detach())


def teacher_score_loss(errors: Tensor) -> Tensor:
    """Return the Huber loss on the differences between a network's and a teacher model's scores.

    `errors` has those differences, in points. A teacher predicts the mean score and is not a real
    result, so this loss does not train the network's estimate of its own uncertainty.
    """
    return F.smooth_l1_loss(errors, torch.zeros_like(errors), beta=_HUBER_POINTS)


def _logistic_loss(lead: Tensor, scale: Tensor, final_lead: Tensor) -> Tensor:
    error = (final_lead.nan_to_num() - lead) / scale
    return ((error + 2 * F.softplus(-error) + scale.log()) * ~final_lead.isnan()).mean()
