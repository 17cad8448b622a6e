"""Synthetic games and positions for benchmarks.

They are played by the pretrained tree policy, AlphaGo's fast linear policy, without search.
"""

from collections.abc import Sequence
from pathlib import Path

from keima.arena.standings import write_game
from keima.base.seeds import stream
from keima.go import Game
from keima.go.record import Record
from keima.models.resolve import shipped_models
from keima.networks.rollout import RolloutPolicy
from keima.players.player import play_out, seats
from keima.players.policy import PolicyPlayer

HUMAN_GAME_LENGTH = 0.61
"""The number of moves in a typical human game, divided by the number of points on the board."""


def shipped_rollouts(size: int) -> RolloutPolicy:
    """Load the pretrained rollout policy for a board size."""
    return RolloutPolicy.load(shipped_models(size) / "rollout-policy")


def _play_games(size: int, lengths: Sequence[float]) -> list[Game]:
    """Play one game for each move limit in `lengths`, with AlphaGo's fast linear tree policy."""
    player = PolicyPlayer(shipped_rollouts(size).tree_policy)
    games = [Game(size, max_moves=max(int(length), 1)) for length in lengths]
    rngs = [stream(0, "bench", number) for number in range(len(games))]
    play_out(games, [seats(player, player)] * len(games), rngs)
    return games


def write_archive(size: int, count: int, folder: Path) -> None:
    """Play `count` games that are about as long as human games, and write them as SGF files."""
    for number, game in enumerate(_play_games(size, [HUMAN_GAME_LENGTH * size**2] * count)):
        write_game(Record.of(game), folder, str(number))


def positions(size: int, count: int) -> list[Game]:
    """Return `count` positions from all phases of a game."""
    return _play_games(size, [size**2 * number / count for number in range(count)])
