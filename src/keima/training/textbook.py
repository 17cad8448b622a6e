"""Two simpler ways to learn from the RL stage's games, as courses teach them."""

from typing import Any

import torch
from torch import Tensor

from keima.networks.heads import value_head
from keima.networks.inference import NetworkEvaluator
from keima.players.player import Player
from keima.players.policy import Exploring, PolicyPlayer
from keima.training.reinforce import ReinforceModule

_CRITIC_WEIGHT = 0.5
_Q_SCALE = 0.1  # SL's logits, times this, lie where tanh is not yet flat


class ActorCriticModule(ReinforceModule):
    """A value head on the policy's trunk is the baseline, and both learn together."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        torch.manual_seed(self.seed)
        shape = self.network.architecture.width, self.network.description.size
        self.critic = value_head("pooled", *shape)

    def _loss(self, planes: Tensor, sensible: Tensor, moves: Tensor, outcomes: Tensor) -> Tensor:
        features = self.network.trunk(planes)
        advantages: Tensor = outcomes - self.critic(features)
        chosen = self._log_probabilities(self.network.logits(features), sensible, moves)
        return (_CRITIC_WEIGHT * advantages.square() - chosen * advantages.detach()).sum()


class QModule(ReinforceModule):
    """The network's output for a move is its Q: the result of the game if that move is played.

    It starts with SL's order of moves, and its top move stays the one with the highest Q.
    """

    def _player(self, network: NetworkEvaluator) -> Player:
        return Exploring(PolicyPlayer(network, temperature=0), self.settings.epsilon)

    def _loss(self, planes: Tensor, sensible: Tensor, moves: Tensor, outcomes: Tensor) -> Tensor:
        scores: Tensor = self.network(planes).gather(1, moves[:, None])[:, 0]
        return ((scores * _Q_SCALE).tanh() - outcomes).square().sum()
