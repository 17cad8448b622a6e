"""The game of a Zero recipe: where it starts, and a new network for it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from keima.arena.openings import make_openings
from keima.arena.piece_openings import piece_openings
from keima.games.chess_shogi import KINDS, Position
from keima.games.chess_shogi.position import MOVE_CAP
from keima.games.chess_shogi.starts import few_pieces
from keima.go import Game
from keima.networks.zero import ZeroNetwork

if TYPE_CHECKING:
    from keima.config.recipe import Recipe


def new_network(recipe: "Recipe") -> ZeroNetwork:
    zero = recipe.zero
    if zero.game == "go":
        return ZeroNetwork.new(zero.network, zero.size, recipe.komi, recipe.seed)
    return ZeroNetwork.for_pieces(zero.network, KINDS[zero.game], recipe.seed)


def match_start(recipe: "Recipe") -> Any:
    """A Game or a Position, under the paper's rules."""
    zero = recipe.zero
    if zero.game == "go":
        return Game(zero.size, recipe.komi, max_moves=2 * zero.size**2)
    return KINDS[zero.game]()


def self_play_start(recipe: "Recipe", rng: np.random.Generator) -> Game | Position:
    zero, settings = recipe.zero, recipe.zero.self_play
    if zero.game == "go":
        return Game(zero.size, recipe.komi, max_moves=settings.move_cap or 2 * zero.size**2)
    kind = KINDS[zero.game]
    start = few_pieces(kind, rng) if rng.random() < settings.few_pieces_share else ""
    return kind(start, settings.move_cap or MOVE_CAP, settings.winning_lead)


def openings(recipe: "Recipe", count: int, moves: int, seed: int) -> list[tuple[int, ...]]:
    if recipe.zero.game == "go":
        return make_openings(count, moves, recipe.zero.size, seed)
    return piece_openings(count, moves, KINDS[recipe.zero.game], seed)
