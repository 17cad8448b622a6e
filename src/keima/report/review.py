"""A game's review: one HTML page that needs no other file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from keima.engine.review import Step
from keima.go import BLACK
from keima.go.coordinates import to_vertex
from keima.go.record import Record
from keima.report.boards import board_svg, line_svg
from keima.report.plots import win_rate_plot
from keima.report.studies import HeatMap
from keima.report.templates import fill

_LEAST_MISTAKE = 0.03
_LONGEST_LINE = 9


def render_review(record: Record, steps: Sequence[Step], most: int, reviewer: str) -> str:
    worst = sorted(range(len(steps)), key=lambda turn: -steps[turn].loss)[:most]
    worst = [turn for turn in worst if steps[turn].loss >= _LEAST_MISTAKE]
    chances = [steps[0].black_before, *(step.black_after for step in steps)]
    return fill(
        "review.html",
        record=record,
        reviewer=reviewer,
        graph=Markup(win_rate_plot(chances, [turn + 1 for turn in worst])),
        mistakes=[_mistake(turn + 1, steps[turn]) for turn in worst],
    )


def _mistake(number: int, step: Step) -> dict[str, Any]:
    game, best = step.game, step.candidates[0]
    priors, visits = np.zeros((2, game.pass_action + 1), np.float32)
    for each in step.candidates:
        priors[each.action], visits[each.action] = each.prior, each.visits
    shown = [c for n, c in enumerate(step.candidates) if n < 3 or c.action == step.played]
    return {
        "number": number,
        "mover": "Black" if game.to_move == BLACK else "White",
        "played": to_vertex(step.played, game.size),
        "best": to_vertex(best.action, game.size),
        "loss": step.loss,
        "boards": {
            "Priors, in percent": Markup(board_svg(HeatMap(game, priors, step.played))),
            "Visits, in percent": Markup(
                board_svg(HeatMap(game, visits / max(visits.sum(), 1), step.played))
            ),
            "Best line": Markup(line_svg(game, best.pv[:_LONGEST_LINE])),
        },
        "moves": [
            (each, [to_vertex(action, game.size) for action in each.pv[:_LONGEST_LINE]])
            for each in shown
        ],
    }
