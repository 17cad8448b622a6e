"""Positions of chess and shogi as SVG, with arrows for the policy's most probable moves."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from markupsafe import Markup

from keima.go.coordinates import COLOUR_NAMES
from keima.networks.evaluator import Floats

if TYPE_CHECKING:
    from keima.games.chess_shogi.position import Position

_SHOWN = 3
_FIGURINES = dict(zip("PNBRQKpnbrqk", "♙♘♗♖♕♔♟♞♝♜♛♚", strict=True))


def captioned_position(position: "Position", shares: Floats) -> tuple[str, Markup]:
    best = sorted(position.legal_actions, key=lambda action: -shares[action])[:_SHOWN]
    moves = ", ".join(f"{position.text(action)} {shares[action]:.0%}" for action in best)
    hand = f" In hand: {' '.join(position.hand())}." if position.hand() else ""
    shapes = [*_board(position), *(_arrow(position, a, shares[a] / shares.max()) for a in best)]
    view = f"-0.5 -0.5 {position.size} {position.size}"
    svg = f'<svg class="board" role="img" viewBox="{view}">{"".join(shapes)}</svg>'
    return f"{COLOUR_NAMES[position.to_move]} to move: {moves}.{hand}", Markup(svg)


def _board(position: "Position") -> Iterator[str]:
    """Draw the squares and pieces. A shogi piece is a lettered wedge that faces the opponent."""
    for square, piece in enumerate(position.board()):
        row, column = divmod(square, position.size)
        shade = "dark" if (row + column) % 2 else "wood"
        yield f'<rect class="{shade}" x="{column - 0.5}" y="{row - 0.5}" width="1" height="1"/>'
        if piece and position.name == "chess":
            yield f'<text class="figurine" x="{column}" y="{row}">{_FIGURINES[piece]}\ufe0e</text>'
        elif piece:
            place = f"translate({column} {row}) rotate({180 if piece.islower() else 0})"
            wedge = '<path class="white" d="M0 -.44L.3 -.32L.38 .42H-.38L-.3 -.32Z"/>'
            yield f'<g transform="{place}">{wedge}<text y=".05">{piece.upper()}</text></g>'


def _arrow(position: "Position", action: int, weight: float) -> str:
    origin, target, _ = position.encoding.decode(action, position.is_second)
    (row, column), (to_row, to_column) = (divmod(at, position.size) for at in (origin, target))
    line = f'<path class="arrow" d="M{column} {row}L{to_column} {to_row}"/>'
    head = f'<circle class="heat" cx="{to_column}" cy="{to_row}" r=".2"/>'
    return f'<g opacity="{0.25 + 0.6 * weight:.2f}">{line}{head}</g>'
