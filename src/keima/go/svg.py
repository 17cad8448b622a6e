"""Go boards drawn as SVG. The unit of length is the distance between two grid lines."""

from collections.abc import Iterator, Sequence

from keima.go import BLACK, EMPTY, Game
from keima.go.coordinates import COLUMNS

BOARD_STYLE = """
  .board text { text-anchor: middle; dominant-baseline: central; font-size: .42px;
                font-family: system-ui, sans-serif; }
  .board .wood { fill: #e9cf9a; }
  .board .line { stroke: #7a6538; stroke-width: .03; }
  .board .edge { fill: #7a6538; }
  .board .black { fill: #1d2327; }
  .board .white { fill: #fff; stroke: #777; stroke-width: .03; }
  .board .last { fill: #d9772b; }
"""
"""The CSS of an SVG board and its stones. A web page adds the CSS of anything it draws on top."""

_PIXELS_PER_LINE = 26


def position_svg(game: Game, marks: Sequence[str] = (), attributes: str = "") -> str:
    """Return a position as an `<svg>` element, for a web page that includes the CSS `BOARD_STYLE`.

    `marks` are further SVG elements to draw on top, and `attributes` go into the `<svg>` tag.
    """
    side = game.size + 1.1
    wood = f'<rect class="wood" x="-1.3" y="-0.8" width="{side}" height="{side}"/>'
    shapes, view = "".join([wood, *_position(game), *marks]), f"-1.3 -0.8 {side} {side}"
    return f'<svg class="board" role="img" viewBox="{view}"{attributes}>{shapes}</svg>'


def standalone_svg(game: Game) -> str:
    """Draw a position as a whole SVG document, which has its own size and style."""
    pixels = _PIXELS_PER_LINE * (game.size + 1)
    attributes = f' xmlns="http://www.w3.org/2000/svg" width="{pixels}" height="{pixels}"'
    return position_svg(game, [f"<style>{BOARD_STYLE}</style>"], attributes)


def circle(kind: str, action: int, size: int, radius: float = 0.47, more: str = "") -> str:
    return f'<circle class="{kind}" cx="{action % size}" cy="{action // size}" r="{radius}"{more}/>'


def label(kind: str, action: int, size: int, text: str) -> str:
    return f'<text class="{kind}" x="{action % size}" y="{action // size}">{text}</text>'


def _position(game: Game) -> Iterator[str]:
    """Draw the grid and the stones, with a dot on the last move."""
    size, last = game.size, game.size - 1
    for line in range(size):
        yield f'<path class="line" d="M0 {line}H{last}M{line} 0V{last}"/>'
        yield f'<text class="edge" x="{line}" y="{last + 0.85}">{COLUMNS[line]}</text>'
        yield f'<text class="edge" x="-0.85" y="{line}">{size - line}</text>'
    for action, stone in enumerate(game.stones().ravel()):
        if stone != EMPTY:
            yield circle("black" if stone == BLACK else "white", action, size)
        if [action] == game.actions[-1:]:
            yield circle("last", action, size, 0.14)
