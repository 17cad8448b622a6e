"""The test vectors of an exported network: example games, with their expected inputs and outputs.

The input planes come from Keima's C++ encoder, and the outputs come from torch.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from keima.base.seeds import stream
from keima.games.go import GO
from keima.go import BLACK, WHITE, Game
from keima.go.coordinates import from_vertex, to_vertex
from keima.models.export import checked_sizes, torch_outputs
from keima.models.standalone.predict import digits
from keima.networks.model_files import Description
from keima.networks.networks import Network

_KO = ("A2", "B2", "B1", "C1", "pass", "A1")  # Black may not retake at B1
_HANDICAP = ("B4", "D2")
_RANDOM_POSITIONS = 5


def make_vectors(network: Network) -> list[dict[str, Any]]:
    """Return example games with which a copy of this network can be checked outside Keima.

    Each dict has a game's `size`, `komi`, `handicap` and `moves`, and what is expected in its last
    position: the `legal` moves, the input `planes`, and the network's `outputs`.
    """
    described = network.description
    games = (game for size in checked_sizes(described) for game in _games(described, size))
    return [_vector(network, game) for game in games]


def _games(description: Description, size: int) -> Iterator[Game]:
    """Yield the empty board, a ko, a handicap game, and positions from one random game."""
    game = Game(size, 7.5 if description.komi is None else description.komi)
    yield game
    yield game.after([from_vertex(vertex, size) for vertex in _KO])
    if not description.knows_only_even_games:
        yield Game(size, 0.5, black=[from_vertex(each, size) for each in _HANDICAP], first=WHITE)
    rng = stream(0, "test vectors")
    for _ in range(_RANDOM_POSITIONS):
        for _ in range(size**2 // 4 | 1):  # an odd number, so that the side to move alternates
            game = game.after([GO.random_action(game, rng)])
        yield game


def _vector(network: Network, game: Game) -> dict[str, Any]:
    size, planes = game.size, network.encoder([game], np.zeros(1, np.uint8))
    given = game.komi if game.to_move == BLACK else -game.komi
    outputs = torch_outputs(network, planes, np.array([given]))
    return {
        "size": size,
        "komi": game.komi,
        "handicap": [to_vertex(int(point), size) for point in np.flatnonzero(game.setup())],
        "moves": [to_vertex(action, size) for action in game.actions],
        "legal": digits(GO.legal_mask([game], size)),
        "planes": [digits(plane) for plane in planes[0]],
        "outputs": {
            name: each[0].astype(float).round(6).tolist() for name, each in outputs.items()
        },
    }
