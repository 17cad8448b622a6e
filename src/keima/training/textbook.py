"""Two simpler textbook methods for the RL stage: actor-critic and Q-learning."""

from typing import Any

import torch
from torch import Tensor

from keima.networks.heads import value_head
from keima.networks.inference import NetworkEvaluator
from keima.players.player import Player
from keima.players.policy import Exploring, PolicyPlayer
from keima.training.reinforce import ReinforceModule

_CRITIC_WEIGHT = 0.5
_Q_SCALE = 0.1  # scales the SL policy's logits into the range where tanh does not saturate


class ActorCriticModule(ReinforceModule):
    """The `actor-critic` trainer, whose baseline is a value head trained on the policy's trunk."""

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
    """The `q-learning` trainer, which treats the network's output for a move as that move's Q.

    Q is the result of the game if the move is played. The network starts with the SL policy's
    ranking of moves, and its top move is always the one with the highest Q.
    """

    def _player(self, network: NetworkEvaluator) -> Player:
        return Exploring(PolicyPlayer(network, temperature=0), self.settings.epsilon)

    def _loss(self, planes: Tensor, sensible: Tensor, moves: Tensor, outcomes: Tensor) -> Tensor:
        scores: Tensor = self.network(planes).gather(1, moves[:, None])[:, 0]
        return ((scores * _Q_SCALE).tanh() - outcomes).square().sum()
