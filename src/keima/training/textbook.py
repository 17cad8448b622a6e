"""Two textbook alternatives to REINFORCE for training the RL policy: actor-critic, Q-learning."""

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
    """The `q-learning` trainer, which treats the network's output for a move as its Q-value.

    The Q-value is trained to predict the game's result after the move is played. It rises with the
    output, so the network's top move always has the highest Q-value, and training starts from the
    SL policy's ranking of the moves.
    """

    def _player(self, network: NetworkEvaluator) -> Player:
        return Exploring(PolicyPlayer(network, temperature=0), self.settings.epsilon)

    def _loss(self, planes: Tensor, sensible: Tensor, moves: Tensor, outcomes: Tensor) -> Tensor:
        scores: Tensor = self.network(planes).gather(1, moves[:, None])[:, 0]
        return ((scores * _Q_SCALE).tanh() - outcomes).square().sum()
