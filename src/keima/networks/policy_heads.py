"""The policy heads of networks that predict both the policy and the value, as in AlphaGo Zero.

A head maps features of shape [batch, width, size, size] to logits of shape [batch, action].
"""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from keima.games import find_game
from keima.networks.model_files import Description
from keima.networks.trunks import NormedConvolution

if TYPE_CHECKING:
    from keima.games.chess_shogi.actions import Actions


def policy_head(description: Description, width: int, norm: bool) -> nn.Module:
    game, size = find_game(description.game), description.size
    if description.policy_head == "pointwise":
        return _PairOfSquares(width, game.move_planes) if game.move_planes else _Pointwise(width)
    if game.move_planes:
        return _MovePlanes(width, norm, game.move_planes)
    norms = [nn.BatchNorm2d(2)] if norm else []
    last = nn.Linear(2 * size**2, game.action_count(size))
    return nn.Sequential(nn.Conv2d(width, 2, 1), *norms, nn.ReLU(), nn.Flatten(), last)


class _Pointwise(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.stones, self.passing = nn.Linear(width, 1), nn.Linear(width, 1)

    def forward(self, features: Tensor) -> Tensor:
        stones = self.stones(features.permute(0, 2, 3, 1)).flatten(1)
        return torch.cat([stones, self.passing(features.mean((2, 3)))], 1)


class _MovePlanes(nn.Module):
    """AlphaZero's policy head for chess and shogi.

    A convolution with ReLU is followed by a linear layer, which gives each square a logit for each
    kind of move that starts there.
    """

    def __init__(self, width: int, norm: bool, actions: "Actions") -> None:
        super().__init__()
        self.hidden = NormedConvolution(width, width, norm)
        self.planes = nn.Linear(width, len(actions.planes))

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.planes(self.hidden(features, relu=True).permute(0, 2, 3, 1))
        return logits.flatten(1)


class _PairOfSquares(nn.Module):
    """A policy head for chess and shogi that looks at both ends of a move.

    A move's logit is a linear function of its origin square's features, plus the dot product of
    embeddings of its origin and its target. A capture then needs to be learnt only once, and not
    separately for each direction and distance.
    """

    pairs: Tensor

    def __init__(self, width: int, actions: "Actions") -> None:
        super().__init__()
        self.planes = nn.Linear(width, len(actions.planes))
        self.origins, self.targets = nn.Linear(width, 16), nn.Linear(width, 16)
        self.register_buffer("pairs", torch.tensor(actions.square_pairs), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        squares = features.permute(0, 2, 3, 1).flatten(1, 2)
        matches = (self.origins(squares) @ self.targets(squares).mT).flatten(1)
        logits: Tensor = self.planes(squares).flatten(1)
        return torch.add(logits, matches.gather(1, self.pairs.expand(len(matches), -1)))
