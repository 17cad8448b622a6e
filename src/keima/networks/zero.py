"""AlphaGo Zero's policy-value network: one trunk, with a policy head and a value head."""

from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from keima.games import find_game
from keima.networks.encoders import plugin_encoder
from keima.networks.heads import ScoreHead, TerritoryHead, ownership_of, value_head
from keima.networks.model_files import Description
from keima.networks.networks import Network
from keima.networks.policy_heads import policy_head
from keima.networks.settings import Architecture, ZeroArchitecture
from keima.networks.trunks import make_trunk


class ZeroNetwork(Network):
    def __init__(self, description: Description) -> None:
        super().__init__(description)
        width, size, norm = self.architecture.width, description.size, self.architecture.batch_norm
        self.value = value_head(description.head, width, size, norm, rectified=True)
        self.policy = policy_head(description, width, norm)
        self.value_trunk = make_trunk(self.architecture) if description.separate_trunks else None

    @classmethod
    def new(
        cls, shape: ZeroArchitecture, size: int, komi: float, seed: int, game: str = "go"
    ) -> Self:
        """Create a network with random initial weights. Only Go uses `size` and `komi`."""
        spec = find_game(game)
        trunk = shape.model_dump(include=set(Architecture.model_fields))
        plugin = plugin_encoder(shape.encoder, shape.encoder_settings)
        planes = (plugin or spec.encoder(shape.encoder, history=shape.history)).planes
        description = {
            "kind": "zero",
            "game": game,
            "size": spec.size or size,
            "komi": None if spec.size else komi,
            "architecture": {"planes": planes, **trunk},
            "head": shape.value_head,
            "policy_head": shape.policy_head,
            "encoder": None if shape.encoder == "history" else shape.encoder,
            "encoder_settings": shape.encoder_settings,
            "separate_trunks": shape.separate_trunks,
        }
        torch.manual_seed(seed)
        return cls(Description.model_validate(description))

    @classmethod
    def load(cls, folder: Path, size: int | None = None) -> Self:
        return cls._load(folder, "zero", size)

    def outputs(self, planes: Tensor) -> dict[str, Tensor]:
        outputs: dict[str, Tensor] = self(planes)
        return outputs

    def policy_and_features(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the policy's logits, and the features that the value head takes as input."""
        features = self.trunk(planes)
        logits = self.policy(features).float()
        return logits, features if self.value_trunk is None else self.value_trunk(planes)

    def forward(self, planes: Tensor) -> dict[str, Tensor]:
        policy, features = self.policy_and_features(planes)
        outputs = {"policy": policy}
        if isinstance(self.value, ScoreHead):
            logits, scale = self.value(features)
            return outputs | {"ownership": ownership_of(logits), "scale": scale}
        if isinstance(self.value, TerritoryHead):
            outputs["ownership"] = ownership_of(self.value.owners(features))
        return outputs | {"value": self.value(features)}
