"""Players that do not search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keima.games.go import GO
from keima.go import Game, sensible_moves
from keima.networks.evaluator import Evaluator, NetOutput, Seeds
from keima.players.player import Player


@dataclass(frozen=True, eq=False)
class PolicyPlayer:
    """A player that samples its moves from a policy, or plays the top move at temperature 0.

    It considers only the legal moves that do not fill its own eyes. It passes only when no such
    move is left, or when a pass ends the game with a win. Games therefore continue until the dead
    stones are captured.
    """

    policy: Evaluator[Game]
    temperature: float = 1.0
    cap: float = 1.0
    """The upper limit of a move's probability. Probabilities are clipped, then renormalised."""

    def choose(self, games: Sequence[Game], rngs: Sequence[np.random.Generator]) -> list[int]:
        allowed = sensible_moves(games)
        stones = self.policy(games).policy[:, : allowed.shape[1]]
        logits = np.where(allowed, stones, np.float32(-1e30))
        if self.temperature:
            odds = np.exp((logits - logits.max(axis=1, keepdims=True)) / self.temperature)
            actions = sample(np.minimum(odds, self.cap * odds.sum(axis=1, keepdims=True)), rngs)
        else:
            actions = logits.argmax(axis=1)
        plays = allowed.any(axis=1) & np.array([GO.winning_action(g) is None for g in games])
        chosen: list[int] = np.where(plays, actions, games[0].pass_action).tolist()
        return chosen


@dataclass(frozen=True, eq=False)
class RandomPlayer:
    draw: Callable[[Any, np.random.Generator], int] = GO.random_action

    def choose(self, games: Sequence[Any], rngs: Sequence[np.random.Generator]) -> list[int]:
        return [self.draw(game, rng) for game, rng in zip(games, rngs, strict=True)]


@dataclass(frozen=True, eq=False)
class Exploring:
    """An epsilon-greedy player, which replaces a share of another player's moves by random ones.

    It never replaces a pass.
    """

    player: Player
    epsilon: float

    def choose(self, games: Sequence[Game], rngs: Sequence[np.random.Generator]) -> list[int]:
        actions = list(self.player.choose(games, rngs))
        for number, (game, rng) in enumerate(zip(games, rngs, strict=True)):
            if actions[number] != game.pass_action and rng.random() < self.epsilon:
                actions[number] = GO.random_action(game, rng)
        return actions


def after_state_player(value: Evaluator[Game]) -> PolicyPlayer:
    """Return a player that tries every move, and picks the one that leaves the opponent worst off.

    `value` evaluates the position after each legal move that does not fill the player's own eye.
    """

    def scores(games: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
        table = np.zeros((len(games), games[0].size ** 2), np.float32)
        for game, row, moves in zip(games, table, sensible_moves(games), strict=True):
            if moves.any():
                after = [game.after([move]) for move in np.flatnonzero(moves).tolist()]
                row[moves] = -value(after).value
        return NetOutput(policy=table)

    return PolicyPlayer(scores, temperature=0)


def sample(odds: NDArray[np.float32], rngs: Sequence[np.random.Generator]) -> NDArray[np.intp]:
    """Return one sampled column index for each row of `odds`.

    A row holds probabilities, which need not sum to 1. Row i is sampled with `rngs[i]`.
    """
    sums = odds.cumsum(axis=1, dtype=np.float64)
    draws = np.array([rng.random() for rng in rngs]) * sums[:, -1]
    chosen: NDArray[np.intp] = (sums > draws[:, None]).argmax(axis=1)
    return chosen
