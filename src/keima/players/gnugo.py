"""GNU Go as a player in the pipeline's tournament."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from keima.base.errors import KeimaError
from keima.go import Game
from keima.go.coordinates import from_vertex, to_vertex
from keima.players.gtp_client import GtpClient, gnugo_command
from keima.players.process import EngineError


@dataclass(frozen=True, eq=False)
class GnuGoPlayer:
    """For games that began on an empty board. It is told each game afresh for each move."""

    level: int

    def choose(self, games: Sequence[Game], rngs: Sequence[np.random.Generator]) -> list[int]:
        with closing(GtpClient(gnugo_command(self.level, seed=1))) as gnugo:
            try:
                return [_move(gnugo, game, rng) for game, rng in zip(games, rngs, strict=True)]
            except EngineError as error:
                raise KeimaError(
                    f"GNU Go {error}. Change the seed, or leave it out of the players."
                ) from None


def _move(gnugo: GtpClient, game: Game, rng: np.random.Generator) -> int:
    for command in (f"boardsize {game.size}", "clear_board", f"komi {game.komi}"):
        gnugo.ask(command)
    for turn, action in enumerate(game.actions):
        gnugo.ask(f"play {'BW'[turn % 2]} {to_vertex(action, game.size)}")
    gnugo.ask(f"set_random_seed {rng.integers(1, 2**31)}")
    vertex = gnugo.ask(f"genmove {'BW'[game.turn % 2]}")
    if not game.is_legal(action := from_vertex(vertex, game.size)):
        raise EngineError(f"played the illegal move {vertex}")
    return action
