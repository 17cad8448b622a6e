"""Training of the RL policy from few games, by a policy gradient with a reward for every move.

A critic on the policy's trunk predicts who will own each point, and hence the score. A move's
advantage is the rise in that score over the next few moves, by generalised advantage estimation
(Schulman et al., 2016). Most moves of a game are the policy's top moves, so that a sampled move's
advantage is not distorted by later random mistakes. A KL term keeps the policy close to the one
that it started from.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from keima._native.go import black_owners
from keima.base.seeds import stream
from keima.games.go import GO
from keima.go import BLACK, Game, sensible_moves
from keima.networks.heads import ownership_loss, ownership_of
from keima.networks.inference import NetworkEvaluator
from keima.networks.networks import PolicyNetwork
from keima.players.policy import PolicyPlayer
from keima.training.reinforce import ReinforceModule, chunk_size, snapshot

_OPENING_MOVES = 4
_CRITIC_GAIN = 4  # the critic starts from zero, and must keep up with an already trained trunk
_OWNERSHIP_WEIGHT = 4
_LARGEST_ADVANTAGE = 3  # in standard deviations


@dataclass
class Trajectory:
    game: Game
    rng: np.random.Generator
    black_leads: list[float] = field(default_factory=list)
    """The critic's estimate of Black's lead in points, before each move after the opening."""
    sampled: list[Game] = field(default_factory=list)
    """The positions whose move was sampled from the policy. Only these are trained on."""

    def advantages(self, decay: float) -> list[float]:
        """Return the advantage of the move that was played in each position of `self.sampled`.

        An advantage is in points, for the side that moved. It is the λ-return minus the lead that
        the critic predicted before the move. The λ-return is a weighted mean of the critic's later
        predictions and the final lead, and `decay` is λ.
        """
        later, gains = self.game.black_score() + self.game.komi, []
        for lead in reversed(self.black_leads):
            gains.append(later - lead)
            later = decay * later + (1 - decay) * lead
        return [gains[self.game.turn - 1 - each.turn] * _sign(each) for each in self.sampled]


def _sign(game: Game) -> int:
    return 1 if game.to_move == BLACK else -1


class ActorCritic(PolicyNetwork):
    """A network for playing games, which holds copies of a policy network and its critic.

    The critic predicts who will own each point. Keima's C++ inference backend, `CoreBackend`, can
    compute both outputs.
    """

    def __init__(self, policy: PolicyNetwork, critic: nn.Linear) -> None:
        super().__init__(policy.description)
        self.load_state_dict(policy.state_dict())
        self.critic = copy.deepcopy(critic).cpu().requires_grad_(False)
        self.critic.weight *= _CRITIC_GAIN

    def outputs(self, planes: Tensor) -> dict[str, Tensor]:
        features = self.trunk(planes)
        owners = ownership_of(_owners(self.critic, features))
        return {"policy": self.logits(features), "ownership": owners}


def _owners(critic: nn.Linear, features: Tensor) -> Tensor:
    logits: Tensor = critic(features.permute(0, 2, 3, 1))
    return logits.flatten(1).float()


class GaeModule(ReinforceModule):
    """The trainer that improves the RL policy by generalised advantage estimation (GAE).

    Each iteration plays games and then makes several optimiser updates from them. A training step
    is one such update, and the first step of an iteration also plays its games.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._gae, self.settings = self.settings.gae, self.settings.in_updates()
        self.updates_per_step = self._gae.updates
        # The starting network is kept in a list so that torch does not register it as a submodule.
        self._start = [copy.deepcopy(self.network)]
        self.pool = [snapshot(self.network)]
        self.critic = nn.Linear(self.network.architecture.width, 1, bias=False)
        nn.init.zeros_(self.critic.weight)
        self._actor: dict[str, Tensor] = {}
        self._played: tuple[int, list[list[tuple[Any, ...]]]] = (-1, [])

    def get_extra_state(self) -> Any:
        """Return the weights that play the current iteration's games, to store in a checkpoint.

        A run that resumes in the middle of the iteration can then play the same games again.
        """
        return self._actor

    def set_extra_state(self, state: Any) -> None:
        self._actor = state

    def training_step(self, step: int) -> dict[str, Tensor]:
        iteration, update = divmod(step, self._gae.updates)
        if not update:
            self._actor = snapshot(ActorCritic(self.network, self.critic))
        if self._played[0] != iteration:
            self._played = iteration, self._examples_by_update(iteration)
        examples = self._played[1][update]
        size = chunk_size(self._empty_board.size, self.device.type == "cpu")
        chunks = (examples[first : first + size] for first in range(0, len(examples), size))
        weight = float(iteration >= self._gae.critic_steps)
        sums = torch.zeros(2, device=self.device)

        def loss(chunk: Sequence[tuple[Any, ...]]) -> Tensor:
            gradient, divergence, ownership = self._losses(*zip(*chunk, strict=True))
            sums.add_(torch.stack([divergence, ownership]).detach())
            return (
                weight * gradient + self._gae.kl_weight * divergence + _OWNERSHIP_WEIGHT * ownership
            )

        # DDP averages over ranks. The divisor is about the number of positions in an update.
        positions = self.settings.batch_size * self._empty_board.size**2 * self._gae.sampled_share
        scale = self.ranks.count * self._gae.updates / positions
        total = self.summed(map(loss, chunks)) * scale
        divergence, ownership = sums / max(len(examples), 1)
        return {"loss": total, "kl_divergence": divergence, "ownership_loss": ownership}

    def _losses(
        self,
        games: Sequence[Game],
        moves: Sequence[int],
        advantages: Sequence[float],
        owners: Sequence[NDArray[np.int8]],
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the policy loss, KL divergence and critic's loss, each summed over positions."""
        planes, ruled_out = self.network.encoder.encode(games), ~self._tensor(sensible_moves(games))
        start = self._tensor(self._start_evaluator.backend(planes)["policy"])
        start = start.masked_fill(ruled_out, -1e4).log_softmax(1)
        features = self.network.trunk(self.hardware.planes(torch.from_numpy(planes)))
        logits = self.network.logits(features).masked_fill(ruled_out, -1e4)
        sampled = (logits / self._gae.temperature).log_softmax(1)
        chosen = sampled.gather(1, self._tensor(np.array(moves))[:, None])[:, 0]
        predicted = _owners(self.critic, features) * _CRITIC_GAIN
        return (
            -(chosen * self._tensor(np.array(advantages, np.float32))).sum(),
            (start.exp() * (start - logits.log_softmax(1))).sum(),
            ownership_loss(predicted, self._tensor(np.array(owners, np.float32))) * len(games),
        )

    def _factor(self) -> float:
        return 1 / self.settings.gae.final_temperature

    @cached_property
    def _start_evaluator(self) -> NetworkEvaluator:
        return self.evaluator(self._start[0])

    def _examples_by_update(self, iteration: int) -> list[list[tuple[Any, ...]]]:
        """Play this process's games of an iteration, and return a list of examples for each update.

        An update is one optimiser step. An example is a tuple of a position, the move played in it,
        the move's normalised advantage, and each point's owner at the end of the game.
        """
        trajectories = self._play_iteration(iteration)
        advantages = [np.array(each.advantages(self._gae.decay)) for each in trajectories]
        pooled = self.ranks.pool({"all": np.concatenate([np.empty(0), *advantages])})["all"]
        mean, deviation = (pooled.mean(), pooled.std() + 1e-6) if len(pooled) else (0, 1)
        batches: list[list[tuple[Any, ...]]] = [[] for _ in range(self._gae.updates)]
        for each, own in zip(trajectories, advantages, strict=True):
            actions, (owners,) = each.game.actions, black_owners([each.game])
            scaled = ((own - mean) / deviation).clip(-_LARGEST_ADVANTAGE, _LARGEST_ADVANTAGE)
            places = each.rng.permutation(len(own)) + each.rng.integers(len(batches))
            for game, advantage, place in zip(each.sampled, scaled, places, strict=True):
                example = game, actions[game.turn], advantage, owners * _sign(game)
                batches[place % len(batches)].append(example)
        return batches

    def _play_iteration(self, iteration: int) -> list[Trajectory]:
        actor = ActorCritic(self.network, self.critic)
        actor.load_state_dict(self._actor)
        evaluator, board, trajectories = self.evaluator(actor), self._empty_board, []
        for number in range(self.settings.batch_size)[self.ranks.share]:
            rng = stream(self.seed, "rl game", iteration, number)
            opening = GO.opening(board.size, _OPENING_MOVES, rng)
            trajectories.append(Trajectory(board.after(opening), rng))

        def play_share(share: slice) -> None:
            running = trajectories[share]
            while running := [each for each in running if not each.game.is_over]:
                self._move(running, evaluator)

        self._on_threads(play_share)
        return trajectories

    def _move(self, trajectories: Sequence[Trajectory], evaluator: NetworkEvaluator) -> None:
        games, rngs = [each.game for each in trajectories], [each.rng for each in trajectories]
        output, cap = evaluator(games), self.settings.probability_cap
        tops, samples = (
            PolicyPlayer(lambda *_: output, temperature, cap).choose(games, rngs)
            for temperature in (0, self._gae.temperature)
        )
        leads = output.ownership.sum(1).tolist()
        for each, lead, top, sample in zip(trajectories, leads, tops, samples, strict=True):
            is_sampled = each.rng.random() < self._gae.sampled_share
            if is_sampled and sample != each.game.pass_action:
                each.sampled.append(each.game.after([]))
            each.black_leads.append(lead * _sign(each.game))
            each.game.play(sample if is_sampled else top)
