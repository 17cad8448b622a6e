"""A board as text."""

from collections.abc import Mapping

from keima.go import Game
from keima.go.coordinates import COLUMNS


def draw_board(game: Game, stones: str = ".XO", marks: Mapping[int, str] | None = None) -> str:
    """`stones` has the signs for empty, Black and White. The last move is in brackets."""
    size, last = game.size, game.actions[-1:]
    letters = "   " + " ".join(COLUMNS[:size])
    lines = [letters]
    for row, points in enumerate(game.stones()):
        signs = [(marks or {}).get(row * size + n, stones[point]) for n, point in enumerate(points)]
        cells = list(f" {' '.join(signs)} ")
        if last and last[0] // size == row:
            cells[last[0] % size * 2], cells[last[0] % size * 2 + 2] = "(", ")"
        lines.append(f"{size - row:2}{''.join(cells)}{size - row}")
    return "\n".join([*lines, letters])
