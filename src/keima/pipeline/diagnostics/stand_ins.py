"""Synthetic games and positions for benchmarks, played by the pretrained tree policy."""

from collections.abc import Sequence
from pathlib import Path

from keima.base.seeds import stream
from keima.data.store import GameStore, Split, StoredGame, StoreWriter
from keima.go import Game
from keima.go.record import Record
from keima.models.resolve import shipped_models
from keima.networks.rollout import RolloutPolicy
from keima.players.player import play_out, seats
from keima.players.policy import PolicyPlayer

_HELD_OUT: dict[int, Split] = {1: "validation", 2: "test"}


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


def stand_in_store(policy: RolloutPolicy, size: int, count: int, folder: Path) -> GameStore:
    """Play `count` games that are about as long as human games, and store them in `folder`.

    One game in twenty goes to the validation split, and one in twenty to the test split.
    """
    writer = StoreWriter(folder, size)
    for number, game in enumerate(_play_games(policy, size, [0.61 * size**2] * count)):
        writer.add(
            StoredGame(Record.of(game, "", ""), "bench", _HELD_OUT.get(number % 20, "train"))
        )
    writer.close()
    return GameStore(folder)


def open_positions(policy: RolloutPolicy, size: int, count: int, moves: int) -> list[Game]:
    """Return up to `count` unfinished positions from all phases of a game.

    Each game is limited to `moves` more moves.
    """
    games = _play_games(policy, size, [size**2 * number / count for number in range(count)])
    reopened = [Game(size, max_moves=game.turn + moves).after(game.actions) for game in games]
    return [game for game in reopened if not game.is_over]
