"""AlphaGo Zero's network: one trunk, with a head for the policy and one for the value."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from keima.games.chess_shogi import Position
from keima.games.chess_shogi.planes import count_planes
from keima.go import Game, legal_moves, sensible_moves
from keima.go.planes import HISTORY_PLANES, POLICY_PLANES, encode_history
from keima.go.symmetry import action_images
from keima.networks.hardware import Hardware
from keima.networks.heads import value_head
from keima.networks.inference import TorchBackend
from keima.networks.model_files import Description
from keima.networks.networks import Network
from keima.networks.policy_heads import policy_head
from keima.networks.settings import ZeroArchitecture


class ZeroNetwork(Network):
    """Gives [batch, action] logits, of which the last is for a pass in Go, and [batch] values."""

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        width, size, norm = self.architecture.width, description.size, self.architecture.batch_norm
        self.value = value_head(description.head, width, size, norm, rectified=True)
        self.policy = policy_head(description, width, norm)

    @classmethod
    def new(cls, shape: ZeroArchitecture, size: int, komi: float, seed: int) -> Self:
        if shape.encoder == "features":
            return cls._new(shape, POLICY_PLANES, seed, size=size, komi=komi, encoder="features")
        return cls._new(shape, HISTORY_PLANES, seed, size=size, komi=komi)

    @classmethod
    def for_pieces(cls, shape: ZeroArchitecture, kind: type[Position], seed: int) -> Self:
        planes = count_planes(kind, shape.history)
        return cls._new(shape, planes, seed, size=kind.size, game=kind.name)

    @classmethod
    def _new(cls, shape: ZeroArchitecture, planes: int, seed: int, **board: Any) -> Self:
        trunk = shape.model_dump(exclude={"policy_head", "value_head", "history", "encoder"})
        described = {"kind": "zero", "head": shape.value_head, "policy_head": shape.policy_head}
        architecture = {"trunk": "residual", "planes": planes, **trunk}
        torch.manual_seed(seed)
        return cls(Description.model_validate({"architecture": architecture} | described | board))

    @classmethod
    def load(cls, folder: Path, size: int | None = None) -> Self:
        return cls._load(folder, "zero", size)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(planes)
        return self.policy(features).float(), self.value(features)


class ZeroBackend:
    def __init__(self, network: ZeroNetwork, hardware: Hardware) -> None:
        self._network = TorchBackend(network, hardware)

    def read(self, planes: NDArray[Any]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """For positions that are encoded already."""
        logits, values = zip(*self._network(planes), strict=True)
        return torch.cat(logits).cpu().numpy(), torch.cat(values).cpu().numpy()


class ZeroJudge(ZeroBackend):
    """A network of Go, as a search asks it. A game's seed picks one of the first `symmetries`."""

    def __init__(
        self, network: ZeroNetwork, hardware: Hardware, symmetries: int = 1, fill_eyes: bool = True
    ) -> None:
        super().__init__(network, hardware)
        self._symmetries = symmetries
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
