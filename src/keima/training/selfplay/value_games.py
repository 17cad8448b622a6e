"""The self-play games that train the value network, as in the paper.

The SL policy plays up to a random turn, one random move follows, and the RL policy plays the rest.
"""

from functools import partial

import numpy as np

from keima.base.seeds import stream
from keima.data.store import Split, StoredGame
from keima.games.go import GO
from keima.go import Game, legal_moves
from keima.go.record import Record
from keima.players.player import Player, Seat, play_out
from keima.players.policy import Exploring, RandomPlayer
from keima.training.selfplay.settings import ValueGamesSettings

_HELD_OUT: dict[int, Split] = {1: "validation", 2: "test"}


def play_value_games(
    numbers: range, start: Game, sl: Player, rl: Player, settings: ValueGamesSettings, seed: int
) -> list[StoredGame]:
    """Play self-play games for training the value network, one for each game number in `numbers`.

    In each game, `sl` plays up to a random turn, one random move follows, and `rl` plays the rest.
    A game that ends before its random move is returned too, but has no position to train on.
    """
    latest = settings.latest_random_move or round(450 * start.size**2 / 361)
    random = RandomPlayer(partial(GO.random_action, moves=legal_moves))
    if settings.random_share:
        sl, rl = (Exploring(player, settings.random_share) for player in (sl, rl))

    def seat(random_move: int) -> Seat:
        def player(game: Game) -> Player:
            move = game.turn + 1
            if move == random_move:
                return random
            return sl if move < random_move else rl

        return player

    rngs = [stream(seed, "value game", number) for number in numbers]
    random_moves = [int(rng.integers(1, latest + 1)) for rng in rngs]
    games = [start.after([]) for _ in numbers]
    play_out(games, [seat(move) for move in random_moves], rngs)
    return [
        StoredGame(
            Record.of(game, black="self-play", white="self-play"),
            source=f"value-games#{number}",
            split=_HELD_OUT.get(number % settings.held_out_every, "train"),
            train_on=_positions(range(first, min(game.turn, latest + 1)), settings, rng),
            played_out=True,
        )
        for number, game, first, rng in zip(numbers, games, random_moves, rngs, strict=True)
    ]


def _positions(
    turns: range, settings: ValueGamesSettings, rng: np.random.Generator
) -> tuple[int, ...]:
    """Return the turns of a game to train on: the first of `turns`, and some random later ones.

    The first is the position just after the game's one random move.
    """
    later = rng.permutation(turns[1:])[: settings.positions_per_game - 1]
    return (*turns[:1], *sorted(later.tolist()))
