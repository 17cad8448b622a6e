"""A board with a policy's heat map, as SVG."""

import numpy as np

from keima.go import BLACK, EMPTY
from keima.go.coordinates import COLUMNS
from keima.report.studies import HeatMap

_LEAST_SHOWN = 0.005
_LEAST_LABELLED = 0.03


def board_svg(heat_map: HeatMap) -> str:
    """One unit is one line of the board. A dot marks the last move, and a ring the next."""
    game, size = heat_map.game, heat_map.game.size
    last = size - 1
    shapes = [f'<rect class="wood" x="-1.3" y="-0.8" width="{size + 1.1}" height="{size + 1.1}"/>']
    for line in range(size):
        shapes += [
            f'<path class="line" d="M0 {line}H{last}M{line} 0V{last}"/>',
            f'<text class="edge" x="{line}" y="{last + 0.85}">{COLUMNS[line]}</text>',
            f'<text class="edge" x="-0.85" y="{line}">{size - line}</text>',
        ]
    most = heat_map.probabilities.max()
    for action, stone in enumerate(game.stones().ravel()):
        y, x = divmod(action, size)
        share = heat_map.probabilities[action]
        if stone != EMPTY:
            colour = "black" if stone == BLACK else "white"
            shapes.append(f'<circle class="{colour}" cx="{x}" cy="{y}" r="0.47"/>')
        elif share >= _LEAST_SHOWN:
            opacity = 0.15 + 0.85 * np.sqrt(share / most)
            shapes.append(
                f'<circle class="heat" cx="{x}" cy="{y}" r="0.45" opacity="{opacity:.2f}"/>'
            )
            if share >= _LEAST_LABELLED:
                shapes.append(f'<text class="share" x="{x}" y="{y}">{share * 100:.0f}</text>')
        if [action] == game.actions[-1:]:
            shapes.append(f'<circle class="last" cx="{x}" cy="{y}" r="0.14"/>')
        if action == heat_map.played:
            shapes.append(f'<circle class="played" cx="{x}" cy="{y}" r="0.47"/>')
    box = f"-1.3 -0.8 {size + 1.1} {size + 1.1}"
    return f'<svg class="board" role="img" viewBox="{box}">{"".join(shapes)}</svg>'
