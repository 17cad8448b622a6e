"""Synthetic games and positions for benchmarks, played by the pretrained tree policy."""

from collections.abc import Sequence
from pathlib import Path

from keima.base.seeds import stream
from keima.data.store import GameStore, Split, StoredGame, StoreWriter
from keima.go import Game
from keima.go.record import Record
from keima.models.model_paths import shipped_models
from keima.networks.rollout import RolloutPolicy
from keima.players.player import play_out, seats
from keima.players.policy import PolicyPlayer

_HELD_OUT: dict[int, Split] = {1: "validation", 2: "test"}
HUMAN_GAME_LENGTH = 0.61
"""The number of moves in a typical human game, for each point of the board."""


def shipped_rollouts(size: int) -> RolloutPolicy:
    """Load the pretrained rollout policy for a board size."""
    return RolloutPolicy.load(shipped_models(size) / "rollout-policy")


def _play_games(policy: RolloutPolicy, size: int, lengths: Sequence[float]) -> list[Game]:
    """Play one game with the tree policy for each move limit in `lengths`."""
    player = PolicyPlayer(policy.tree_policy)
    games = [Game(size, max_moves=max(int(length), 1)) for length in lengths]
    rngs = [stream(0, "bench", number) for number in range(len(games))]
    play_out(games, [seats(player, player)] * len(games), rngs)
    return games


def records(policy: RolloutPolicy, size: int, count: int) -> list[Record]:
    """Play `count` games that are about as long as human games."""
    games = _play_games(policy, size, [HUMAN_GAME_LENGTH * size**2] * count)
    return [Record.of(game) for game in games]


def game_store(policy: RolloutPolicy, size: int, count: int, folder: Path) -> GameStore:
    """Play `count` games, and store them in `folder`.

    One game in twenty goes to the validation split, and one in twenty to the test split.
    """
    writer = StoreWriter(folder, size)
    for number, record in enumerate(records(policy, size, count)):
        writer.add(StoredGame(record, "bench", _HELD_OUT.get(number % 20, "train")))
    writer.close()
    return GameStore(folder)


def positions(policy: RolloutPolicy, size: int, count: int) -> list[Game]:
    """Return `count` positions from all phases of a game."""
    return _play_games(policy, size, [size**2 * number / count for number in range(count)])
