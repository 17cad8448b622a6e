"""Value heads: [batch, width, size, size] to [batch] values from -1 to 1."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from keima.networks.settings import ValueHead

_HIDDEN = 256


def value_head(
    kind: ValueHead | None, width: int, size: int, norm: bool = False, rectified: bool = False
) -> nn.Module:
    """AlphaGo Zero's dense head has a batch norm and a ReLU after its convolution."""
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
    """Judges by counting: it guesses who will own each point, and adds the guesses up.

    The board's mean features say what lead is needed, and how sure a lead is. Only they learn from
    a game's result, which is far noisier than its owners.
    """

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self._size = size
        self.points = nn.Linear(width, 1)
        self.outlook = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))
        nn.init.zeros_(self.points.weight)
        nn.init.zeros_(self.points.bias)

    def owners(self, features: Tensor) -> Tensor:
        """[batch, point]: log odds that the side to move will have it."""
        logits: Tensor = self.points(features.permute(0, 2, 3, 1))
        return logits.flatten(1).float()

    def forward(self, features: Tensor) -> Tensor:
        lead = (self.owners(features).detach() / 2).tanh().sum(1) / self._size
        offset, sureness = self.outlook(features.mean((2, 3))).float().unbind(1)
        return torch.tanh((lead + offset) * F.softplus(sureness))


def ownership_loss(head: nn.Module, features: Tensor, owners: Tensor) -> Tensor:
    """KataGo's auxiliary target (Wu, 2019), for a point. A NaN owner counts for nothing."""
    assert isinstance(head, TerritoryHead)
    shares, known = (owners.nan_to_num() + 1) / 2, ~owners.isnan()
    return F.binary_cross_entropy_with_logits(head.owners(features), shares, weight=known)
