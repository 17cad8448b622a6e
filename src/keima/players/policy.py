"""Players that do not search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keima.go import Game, sensible_moves
from keima.networks.accuracy import Predictor
from keima.players.player import Player, wins_by_passing


@dataclass(frozen=True, eq=False)
class PolicyPlayer:
    """Samples a policy's sensible moves; at temperature 0 it plays the top move.

    It passes when no sensible move is left, or when that ends the game with a win. So games go on
    until the dead stones are captured.
    """

    policy: Predictor
    temperature: float = 1.0
    cap: float = 1.0
    """Probabilities are cut to this, and then renormalised."""

    def choose(self, games: Sequence[Game], rngs: Sequence[np.random.Generator]) -> list[int]:
        allowed = sensible_moves(games)
        logits = np.where(allowed, self.policy(games), np.float32(-1e30))
        if self.temperature:
            odds = np.exp((logits - logits.max(axis=1, keepdims=True)) / self.temperature)
            actions = sample(np.minimum(odds, self.cap * odds.sum(axis=1, keepdims=True)), rngs)
        else:
            actions = logits.argmax(axis=1)
        has_won = np.array([wins_by_passing(game) for game in games])
        return _or_pass(actions, allowed.any(axis=1) & ~has_won, games)


@dataclass(frozen=True, eq=False)
class RandomPlayer:
    """Uniform over `moves`, and passes only when there is none."""

    moves: Callable[[Sequence[Game]], NDArray[np.bool_]] = sensible_moves

    def choose(self, games: Sequence[Game], rngs: Sequence[np.random.Generator]) -> list[int]:
        allowed = self.moves(games)
        return _or_pass(sample(allowed.astype(np.float32), rngs), allowed.any(axis=1), games)


@dataclass(frozen=True, eq=False)
class Exploring:
    """Epsilon-greedy: a share of a player's stones is played at random instead."""

    player: Player
    epsilon: float

    def choose(self, games: Sequence[Game], rngs: Sequence[np.random.Generator]) -> list[int]:
        actions = list(self.player.choose(games, rngs))
        for number, (game, rng) in enumerate(zip(games, rngs, strict=True)):
            if actions[number] != game.pass_action and rng.random() < self.epsilon:
                (actions[number],) = RandomPlayer().choose([game], [rng])
        return actions


def after_state_player(value: Predictor) -> PolicyPlayer:
    """Tries every sensible move, and takes the one that leaves the opponent worst off."""

    def scores(games: Sequence[Game]) -> NDArray[np.float32]:
        table = np.zeros((len(games), games[0].size ** 2), np.float32)
        for game, row, moves in zip(games, table, sensible_moves(games), strict=True):
            if moves.any():
                row[moves] = -value([game.after([move]) for move in np.flatnonzero(moves).tolist()])
        return table

    return PolicyPlayer(scores, temperature=0)


def sample(odds: NDArray[np.float32], rngs: Sequence[np.random.Generator]) -> NDArray[np.intp]:
    sums = odds.cumsum(axis=1, dtype=np.float64)
    draws = np.array([rng.random() for rng in rngs]) * sums[:, -1]
    chosen: NDArray[np.intp] = (sums > draws[:, None]).argmax(axis=1)
    return chosen


def _or_pass(actions: NDArray[np.intp], plays: ArrayLike, games: Sequence[Game]) -> list[int]:
    chosen: list[int] = np.where(plays, actions, games[0].pass_action).tolist()
    return chosen
