"""Text forms of Go moves and boards: vertices such as D4 or pass, and board diagrams."""

from collections.abc import Mapping

from keima.base.errors import BoardSizeError
from keima.go import BLACK, WHITE, Game

COLUMNS = "ABCDEFGHJKLMNOPQRST"
COLOUR_NAMES = {BLACK: "Black", WHITE: "White"}


def to_vertex(action: int, size: int) -> str:
    """Return the name of an action, such as D4 or pass. Raise ValueError if it is off the board."""
    _check_size(size)
    if not 0 <= action <= size * size:
        raise ValueError(f"{action} is not an action of a {size}x{size} board")
    if action == size * size:
        return "pass"
    row, column = divmod(action, size)
    return f"{COLUMNS[column]}{size - row}"


def from_vertex(vertex: str, size: int) -> int:
    """Return the action number of a move such as D4 or pass. Raise ValueError if off the board."""
    _check_size(size)
    name = vertex.strip().upper()
    if name == "PASS":
        return size * size
    column, line = COLUMNS.find(name[:1]), name[1:]
    if not (0 <= column < size and line.isdecimal() and len(line) < 9 and 1 <= int(line) <= size):
        raise ValueError(f"{vertex!r} is not a point of a {size}x{size} board")
    return (size - int(line)) * size + column


def _check_size(size: int) -> None:
    if not 1 <= size <= len(COLUMNS):
        raise BoardSizeError(f"a board of {size} has no vertices")


def draw_board(game: Game, stones: str = ".XO", marks: Mapping[int, str] | None = None) -> str:
    """Return a text diagram of the board, with brackets around the last move.

    `stones` holds the symbols for an empty point, Black and White. `marks` maps some points to
    other symbols to draw there.
    """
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
