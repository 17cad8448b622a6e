"""How a `Game` shows itself in a terminal and in a notebook.

The C++ class `Game` imports this module by name when a game is first shown. A pipeline stage is
rerun when code that it imports changes. No stage imports this module, so changing it reruns none.
"""

from keima.go import Game
from keima.go.coordinates import COLOUR_NAMES, draw_board, to_vertex
from keima.go.svg import standalone_svg


def game_repr(game: Game) -> str:
    return f"<Game {_summary(game)}>"


def game_str(game: Game) -> str:
    return f"{draw_board(game)}\n{_summary(game)}"


def game_svg(game: Game) -> str:
    return standalone_svg(game)


def _summary(game: Game) -> str:
    parts = [f"{game.size}x{game.size}", f"komi {game.komi:g}"]
    if game.turn:
        parts.append(f"after move {game.turn} ({to_vertex(game.actions[-1], game.size)})")
    parts.append("over" if game.is_over else f"{COLOUR_NAMES[game.to_move]} to move")
    return ", ".join(parts)
