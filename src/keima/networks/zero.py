"""AlphaGo Zero's network: one trunk, with a head for the policy and one for the value."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from keima.go import Game, legal_moves, sensible_moves
from keima.go.planes import HISTORY_PLANES, encode_history
from keima.go.symmetry import action_images
from keima.networks.hardware import Hardware
from keima.networks.heads import value_head
from keima.networks.inference import Frozen
from keima.networks.model_files import Description
from keima.networks.networks import Network
from keima.networks.settings import Architecture, ZeroArchitecture


class ZeroNetwork(Network):
    """Gives [batch, action] logits, of which the last is for a pass, and [batch] values."""

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        width, size, norm = self.architecture.width, description.size, self.architecture.batch_norm
        self.value = value_head(description.head, width, size, norm, rectified=True)
        is_dense = description.policy_head == "dense"
        self.policy = _dense_policy(width, size, norm) if is_dense else _PointwisePolicy(width)

    @classmethod
    def new(cls, shape: ZeroArchitecture, size: int, komi: float, seed: int) -> Self:
        trunk = shape.model_dump(exclude={"policy_head", "value_head"})
        torch.manual_seed(seed)
        return cls(
            Description(
                kind="zero",
                size=size,
                komi=komi,
                architecture=Architecture(trunk="residual", planes=HISTORY_PLANES, **trunk),
                head=shape.value_head,
                policy_head=shape.policy_head,
            )
        )

    @classmethod
    def load(cls, folder: Path, size: int | None = None) -> Self:
        return cls._load(folder, "zero", size)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(planes)
        return self.policy(features).float(), self.value(features)


def _dense_policy(width: int, size: int, norm: bool) -> nn.Module:
    norms = [nn.BatchNorm2d(2)] if norm else []
    last = nn.Linear(2 * size**2, size**2 + 1)
    return nn.Sequential(nn.Conv2d(width, 2, 1), *norms, nn.ReLU(), nn.Flatten(), last)


class _PointwisePolicy(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.stones, self.passing = nn.Linear(width, 1), nn.Linear(width, 1)

    def forward(self, features: Tensor) -> Tensor:
        stones = self.stones(features.permute(0, 2, 3, 1)).flatten(1)
        return torch.cat([stones, self.passing(features.mean((2, 3)))], 1)


class ZeroJudge:
    """A frozen network, as a search asks it. A game's seed picks one of the first `symmetries`."""

    def __init__(
        self, network: ZeroNetwork, hardware: Hardware, symmetries: int = 1, fill_eyes: bool = True
    ) -> None:
        self.description = network.description
        self._network, self._symmetries = Frozen(network, hardware), symmetries
        self._moves = legal_moves if fill_eyes else sensible_moves

    def __call__(
        self, games: Sequence[Game], seeds: NDArray[np.uint64]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        symmetries = (seeds % self._symmetries).astype(np.uint8)
        turned, values = self.read(encode_history(games, symmetries))
        logits = np.take_along_axis(turned, action_images(games[0].size)[symmetries], axis=1)
        np.copyto(logits[:, :-1], -np.inf, where=~self._moves(games))
        return logits, values

    def policy(self, games: Sequence[Game]) -> NDArray[np.float32]:
        """[game, point] logits, as a policy network of 2016 gives them."""
        return self.read(encode_history(games))[0][:, :-1]

    def read(self, planes: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """For positions that are encoded already."""
        logits, values = zip(*self._network(planes), strict=True)
        return torch.cat(logits).cpu().numpy(), torch.cat(values).cpu().numpy()
