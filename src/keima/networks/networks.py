"""The policy network and the value network, each of which is a trunk and a head."""

from pathlib import Path
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from keima.games.spec import Encoder
from keima.go.planes import VALUE_PLANES
from keima.networks.encoders import encoder_of, plugin_encoder
from keima.networks.heads import value_head
from keima.networks.model_files import Description, read_model, refuse_damaged, write_model
from keima.networks.settings import Architecture, PolicyArchitecture, ValueHead
from keima.networks.trunks import make_trunk


class Network(nn.Module):
    """The base class of the networks, whose input has the shape [batch, planes, size, size]."""

    def __init__(self, description: Description) -> None:
        super().__init__()
        if description.architecture is None:
            raise ValueError("a network needs an architecture")
        self.description = description
        self.architecture: Architecture = description.architecture
        self.trunk = make_trunk(self.architecture)

    @property
    def encoder(self) -> Encoder[Any]:
        return encoder_of(self.description)

    def outputs(self, planes: Tensor) -> dict[str, Tensor]:
        """Return the network's outputs by name, such as "policy" and "value".

        A network that predicts the score has no "value" here. It returns each point's "ownership",
        whose sum is the expected lead, and "scale", the uncertainty of that lead.
        """
        return {self.description.kind: self(planes)}

    def annotate(self, **changes: Any) -> None:
        """Update the fields of the network's description that record how it was trained."""
        self.description = self.description.model_copy(update=changes)

    def weights(self) -> dict[str, NDArray[Any]]:
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    def save(self, folder: Path) -> None:
        write_model(folder, self.description, self.weights())

    @classmethod
    def _load(cls, folder: Path, kind: str, size: int | None) -> Self:
        description, weights = read_model(folder, kind, size)
        with refuse_damaged(folder):
            network = cls(description)
            network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return network


class PolicyNetwork(Network):
    """The policy network of AlphaGo (2016). It returns [batch, point] logits, and none for pass."""

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self.head = nn.Conv2d(self.architecture.width, 1, 1, bias=False)
        self.point_bias = nn.Parameter(torch.zeros(description.size**2))

    @classmethod
    def new(cls, shape: PolicyArchitecture, size: int) -> Self:
        architecture = shape.model_dump(include=set(Architecture.model_fields))
        description = {"kind": "policy", "size": size, "architecture": architecture}
        if plugin := plugin_encoder(shape.encoder, shape.encoder_settings):
            architecture["planes"] = plugin.planes
            description |= shape.model_dump(include={"encoder", "encoder_settings"})
        return cls(Description.model_validate(description))

    @classmethod
    def load(cls, folder: Path, size: int | None = None) -> Self:
        return cls._load(folder, "policy", size)

    def forward(self, planes: Tensor) -> Tensor:
        return self.logits(self.trunk(planes))

    def logits(self, features: Tensor) -> Tensor:
        logits: Tensor = self.head(features)
        return logits.flatten(1).float() + self.point_bias


class ValueNetwork(Network):
    """A network that returns [batch] values, from -1 to 1."""

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self.head = value_head(description.head, self.architecture.width, description.size)

    @classmethod
    def load(cls, folder: Path, size: int | None = None) -> Self:
        return cls._load(folder, "value", size)

    @classmethod
    def shaped_like(cls, policy: PolicyNetwork, head: ValueHead, komi: float) -> Self:
        """Create a value network whose trunk has the same shape as the policy's.

        It reads all 49 input planes of AlphaGo (2016). If the policy has a user's own encoder, the
        value network uses that encoder instead.
        """
        described, architecture = policy.description, policy.architecture
        if not described.encoder:
            architecture = architecture.model_copy(update={"planes": VALUE_PLANES})
        own = {"kind": "value", "komi": komi, "architecture": architecture, "head": head}
        return cls(described.model_copy(update=own | {"data": "", "start": None}))

    def copy_trunk(self, policy: PolicyNetwork) -> None:
        """Copy the policy network's trunk weights into this network.

        Input planes that only this network reads get weights of zero.
        """
        weights = policy.trunk.state_dict()
        first = next(name for name, tensor in weights.items() if tensor.ndim == 4)
        extra = self.architecture.planes - policy.architecture.planes
        weights[first] = nn.functional.pad(weights[first], (0, 0, 0, 0, 0, extra))
        self.trunk.load_state_dict(weights)

    def forward(self, planes: Tensor) -> Tensor:
        values: Tensor = self.head(self.trunk(planes))
        return values
