"""Training of the RL policy by REINFORCE, against a pool of its own earlier versions."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from keima.base.seeds import stream
from keima.base.settings import Resources
from keima.base.workers import map_on_threads
from keima.go import BLACK, WHITE, Game, sensible_moves
from keima.networks.accuracy import entropies
from keima.networks.hardware import Hardware
from keima.networks.inference import NetworkEvaluator
from keima.networks.networks import Network, PolicyNetwork, ValueNetwork
from keima.networks.torch_backend import network_evaluator
from keima.players.player import Player, play_out, seats
from keima.players.policy import PolicyPlayer
from keima.training.module import TrainingModule
from keima.training.settings import RlSettings

# Gradients are taken in chunks, since a step's positions do not fit in memory at once.
_POINTS_PER_CPU_CHUNK, _POINTS_PER_GPU_CHUNK = 10_000, 200_000


def chunk_size(size: int, on_cpu: bool) -> int:
    """Return how many positions of this board size to put in one forward and backward pass."""
    return (_POINTS_PER_CPU_CHUNK if on_cpu else _POINTS_PER_GPU_CHUNK) // size**2


def snapshot(module: nn.Module) -> dict[str, Tensor]:
    """Return a copy of a module's weights, on the CPU."""
    return {name: tensor.cpu().clone() for name, tensor in module.state_dict().items()}


@dataclass(frozen=True)
class Episode:
    game: Game
    """The finished game."""
    colour: int
    """The colour that the policy in training played."""

    @property
    def outcome(self) -> float:
        """The game's outcome for the policy in training: 1 for a win, and -1 for a loss."""
        return self.game.outcome() * (1 if self.game.to_move == self.colour else -1)


class ReinforceModule(TrainingModule):
    """The trainer that improves the RL policy by REINFORCE, and the base of the other RL trainers.

    It reads no stored data, so the "batch" that Lightning passes to a step is only the step's
    number. Each step plays its own games, which are divided among the training processes.
    """

    settings: RlSettings

    def __init__(
        self,
        network: PolicyNetwork,
        baseline: ValueNetwork | None,
        komi: float,
        settings: RlSettings,
        resources: Resources,
        seed: int,
    ) -> None:
        super().__init__(settings, resources, seed)
        self.network: PolicyNetwork = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # Batch norm keeps SL's statistics, so the policy that learns is the one that played.
        self.network.eval()
        self.sharpness = nn.Parameter(torch.zeros(())) if settings.sharpness_rate else None
        self.pool = [snapshot(self.policy())]
        self._baselines = [baseline] if baseline else []  # a list keeps it out of the submodules
        self._empty_board = Game(network.description.size, komi)

    def policy(self) -> PolicyNetwork:
        """Return a copy of the policy network that is ready to play or to save.

        Training may multiply all logits by one factor. The copy has that factor built into the
        weights of its output layer.
        """
        network = copy.deepcopy(self.network)
        with torch.no_grad():
            for weights in (network.head.weight, network.point_bias):
                weights.mul_(self._factor())
        return network

    def save(self, folder: Path, **description: Any) -> None:
        network = self.policy()
        network.annotate(**description)
        network.save(folder)

    def evaluator(self, network: Network) -> NetworkEvaluator:
        quantises = Hardware.for_play(self.resources).quantises
        return network_evaluator(network, replace(self.hardware, quantises=quantises))

    def get_extra_state(self) -> Any:
        return self.pool

    def set_extra_state(self, state: Any) -> None:
        self.pool = state

    def batches(self) -> range:
        return range(self.settings.steps)

    def training_step(self, step: int) -> dict[str, Tensor]:
        if step and step % self.settings.pool_every == 0:
            self.pool.append(snapshot(self.policy()))
        opponent = self.pool[stream(self.seed, "rl opponent", step).integers(len(self.pool))]
        episodes = self.play(opponent, self.settings.batch_size, "rl game", step)
        # DDP averages over ranks, and the paper over games.
        scale = self.ranks.count / self.settings.batch_size
        points = sum((episode.outcome + 1) / 2 for episode in episodes)
        return {
            "loss": self.policy_loss(episodes) * scale,
            "win_rate_against_pool": torch.tensor(points * scale, device=self.device),
        }

    def measure(self) -> dict[str, float]:
        episodes = self.play(self.pool[0], self.settings.validation_games, "rl validation")
        pooled = self.ranks.pool(
            {
                "z": np.array([episode.outcome for episode in episodes]),
                "entropy": self._entropies(episodes),
            }
        )
        return {
            "win_rate_against_sl": float(pooled["z"].mean() + 1) / 2,
            "entropy": float(pooled["entropy"].mean()),
            "pool": len(self.pool),
        }

    def _entropies(self, episodes: Sequence[Episode]) -> NDArray[np.float64]:
        """Return the policy's entropy a third of the way through each game."""
        played = (episode.game.actions for episode in episodes)
        if not (games := [self._empty_board.after(each[: len(each) // 3]) for each in played]):
            return np.empty(0)
        logits = self.evaluator(self.policy())(games).policy
        return entropies(np.where(sensible_moves(games), logits, -np.inf))

    def policy_loss(self, episodes: Sequence[Episode]) -> Tensor:
        """Return the loss, summed over the moves that the policy in training played.

        Passes are left out. If a value network serves as the baseline, its value of each position
        is subtracted from the game's outcome.
        """
        baseline = self.evaluator(self._baselines[0]) if self._baselines else None

        def loss(chunk: tuple[Any, ...]) -> Tensor:
            planes, sensible, moves, outcomes, games = chunk
            advantages = outcomes - (baseline(games).value if baseline else 0)
            labels = map(self._tensor, (sensible, moves, advantages))
            return self._loss(self.hardware.planes(torch.from_numpy(planes)), *labels)

        return self.summed(map(loss, self._chunks(episodes)))

    def summed(self, losses: Iterable[Tensor]) -> Tensor:
        """Return the sum of `losses`, while holding only one loss's autograd graph in memory.

        `losses` should compute each loss on demand, from a chunk of the step's positions. Each
        gradient is taken here, and their sum is attached to the result through one linear term.
        Every process therefore makes exactly one backward pass under DDP, however many positions it
        has.
        """
        weights = list(self.parameters())
        gradients = [torch.zeros_like(tensor) for tensor in weights]
        total = torch.zeros((), device=self.device)
        for loss in losses:
            for gradient, part in zip(gradients, torch.autograd.grad(loss, weights), strict=True):
                gradient += part
            total += loss.detach()
        linear = torch.stack([(w * g).sum() for w, g in zip(weights, gradients, strict=True)]).sum()
        return total + (linear - linear.detach())

    def _player(self, network: NetworkEvaluator) -> Player:
        return PolicyPlayer(network, cap=self.settings.probability_cap)

    def _loss(self, planes: Tensor, sensible: Tensor, moves: Tensor, outcomes: Tensor) -> Tensor:
        """Return the REINFORCE loss: minus the sum of log p(move) * outcome."""
        return -(self._log_probabilities(self.network(planes), sensible, moves) * outcomes).sum()

    def _factor(self) -> Tensor | float:
        """Return the learnt factor that multiplies all logits, or 1 if none is learnt.

        The factor's parameter shares the network's optimiser. It is rescaled here so that its
        effective learning rate is the `sharpness_rate` setting.
        """
        scale = self.settings.sharpness_rate / self.settings.learning_rate
        return 1.0 if self.sharpness is None else (self.sharpness * scale).exp()

    def _log_probabilities(self, logits: Tensor, sensible: Tensor, moves: Tensor) -> Tensor:
        logits = (logits * self._factor()).masked_fill(~sensible, -torch.inf)
        return logits.log_softmax(1).gather(1, moves[:, None])[:, 0]

    def _chunks(self, episodes: Sequence[Episode]) -> Iterator[tuple[Any, ...]]:
        """Yield the moves of the policy in training, in chunks that fit one forward pass.

        A chunk is a tuple of the input planes, a mask of the allowed moves, the moves played, the
        games' outcomes and the positions. Each has one row for each move.
        """
        encoder = self.network.encoder

        def encoded(chunk: list[tuple[Game, int, float]]) -> tuple[Any, ...]:
            games, moves, outcomes = zip(*chunk, strict=True)
            labels = np.array(moves), np.array(outcomes, np.float32)
            return encoder.encode(games), sensible_moves(games), *labels, games

        examples = (example for episode in episodes for example in self._examples(episode))
        size = chunk_size(self._empty_board.size, self.device.type == "cpu")
        chunks = iter(lambda: list(islice(examples, size)), [])
        return map_on_threads(encoded, chunks, self.resources.loader_workers)

    def _examples(self, episode: Episode) -> Iterator[tuple[Game, int, float]]:
        game, outcome = self._empty_board.after([]), episode.outcome
        for action in episode.game.actions:
            if game.to_move == episode.colour and action != game.pass_action:
                yield game.after([]), action, outcome
            game.play(action)

    def play(
        self, weights: dict[str, Tensor], count: int, purpose: str, step: int = 0
    ) -> list[Episode]:
        """Play this process's share of `count` games against an earlier version of the policy.

        `weights` are the opponent's. The policy in training takes Black and White in turn.
        `purpose` and `step` seed the games.
        """
        network = copy.deepcopy(self.network)
        network.load_state_dict(weights)
        learner, opponent = (self._player(self.evaluator(net)) for net in (self.policy(), network))
        seating = {BLACK: seats(learner, opponent), WHITE: seats(opponent, learner)}
        numbers = range(count)[self.ranks.share]
        episodes = [Episode(self._empty_board.after([]), (BLACK, WHITE)[n % 2]) for n in numbers]
        rngs = [stream(self.seed, purpose, step, number) for number in numbers]

        def play_share(share: slice) -> None:
            games = [episode.game for episode in episodes[share]]
            play_out(games, [seating[episode.colour] for episode in episodes[share]], rngs[share])

        self._on_threads(play_share)
        return episodes

    def _on_threads(self, play_share: Callable[[slice], None]) -> None:
        """Call `play_share` on several threads, each with a slice that selects its own games.

        While one thread waits for the GPU, the others encode their positions.
        """
        threads = self.resources.loader_workers
        shares = [slice(n, None, threads or 1) for n in range(threads or 1)]
        list(map_on_threads(play_share, shares, threads))

    def _tensor(self, values: NDArray[Any]) -> Tensor:
        return self.hardware.send(torch.from_numpy(values))
