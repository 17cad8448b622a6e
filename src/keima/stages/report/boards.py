"""The reports' Go diagrams: heat maps of a policy, and variations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from scipy.special import softmax

from keima.games import find_game
from keima.go import BLACK, Game
from keima.go.coordinates import COLOUR_NAMES, to_vertex
from keima.go.record import Record
from keima.go.svg import circle, label, position_svg
from keima.networks.evaluator import Evaluator
from keima.stages.report.chess_shogi import captioned_position
from keima.stages.report.studies import HeatMap

_LEAST_SHOWN = 0.005
_LEAST_LABELLED = 0.03


def policy_boards(record: Record, network: Evaluator[Any]) -> list[tuple[str, Markup]]:
    """Return captioned diagrams of the network's policy in three positions of a game.

    Only Go, chess and shogi can be drawn. For any other game, the list is empty.
    """
    game, actions = find_game(record.game), record.actions
    states = [game.replay(record, n) for n in sorted({0, len(actions) // 8, len(actions) // 3})]
    pairs = zip(states, softmax(network(states).policy, axis=1), strict=True)
    if game.name == "go":
        return captioned([HeatMap(state, row, actions[state.turn]) for state, row in pairs])
    return [captioned_position(*pair) for pair in pairs if game.name in ("chess", "shogi")]


def captioned(heat_maps: Sequence[HeatMap]) -> list[tuple[str, Markup]]:
    return [(_caption(each.game, each.played), board_svg(each)) for each in heat_maps]


def _caption(game: Game, played: int) -> str:
    mover = COLOUR_NAMES[game.to_move]
    return f"Move {game.turn + 1}: {mover} played {to_vertex(played, game.size)}"


def board_svg(heat_map: HeatMap) -> Markup:
    """Draw a heat map of move probabilities, with a ring on the move that was played."""
    size, most, shapes = heat_map.game.size, heat_map.probabilities.max(), []
    for action, share in enumerate(heat_map.probabilities[: size * size]):
        if share >= _LEAST_SHOWN:
            opacity = f' opacity="{0.15 + 0.85 * np.sqrt(share / most):.2f}"'
            shapes.append(circle("heat", action, size, 0.45, opacity))
        if share >= _LEAST_LABELLED:
            shapes.append(label("share", action, size, f"{share * 100:.0f}"))
        if action == heat_map.played:
            shapes.append(circle("played", action, size))
    return Markup(position_svg(heat_map.game, shapes))


def variation_svg(game: Game, line: Sequence[int]) -> Markup:
    """Draw a variation as numbered stones. As in Go books, captured stones stay on the board."""
    shapes, taken = [], {game.pass_action, *np.flatnonzero(game.stones()).tolist()}
    for number, action in enumerate(line):
        if action not in taken:
            taken.add(action)
            colour = "black" if (game.to_move == BLACK) == (number % 2 == 0) else "white"
            shapes.append(circle(colour, action, game.size))
            shapes.append(label(f"on-{colour}", action, game.size, str(number + 1)))
    return Markup(position_svg(game, shapes))
