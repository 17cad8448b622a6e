"""A game review: the engine's analysis of each move, and the HTML page that shows it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from keima.base.progress import progress
from keima.engine.go_bot import GoBot
from keima.go import BLACK, Game
from keima.go.coordinates import COLOUR_NAMES, to_vertex
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.report.boards import board_svg, variation_svg
from keima.report.plots import win_rate_plot
from keima.report.studies import HeatMap
from keima.report.templates import TEMPLATES
from keima.search.interface import MoveInfo

_LEAST_MISTAKE = 0.03
_LONGEST_PV = 9


class Analysis(NamedTuple):
    """The search of one position."""

    game: Game
    moves: list[MoveInfo]
    """Best first."""
    black_win_rate: float
    played: int | None
    """The next move, unless it is a handicap stone or a change of the board follows it."""


def review_game(bot: GoBot, state: MatchState) -> list[Analysis]:
    """Analyse the position before each move, and the final one."""
    analyses, count = [], len(state.moves)
    unjudged = {*range(len(state.played_handicap)), *(e.after_moves - 1 for e in state.edits)}
    with progress("reviewing", count + 1) as advance:
        for turn, (colour, action) in enumerate([*state.moves, (state.to_move, None)]):
            before = state.until(turn)
            moves = bot.analyse(before, colour)
            value = moves[0].value if moves[0].visits else bot.session.value
            win_rate = (1 + (value if colour == BLACK else -value)) / 2
            played = None if turn in unjudged else action
            analyses.append(Analysis(before.game(colour), moves, win_rate, played))
            advance(1)
    return analyses


def render_review(record: Record, analyses: Sequence[Analysis], most: int, reviewer: str) -> str:
    """Show at most `most` mistakes. A move that the engine would play itself is never one."""
    win_rates = [each.black_win_rate for each in analyses]
    losses = {
        turn: (win_rates[turn] - win_rates[turn + 1]) * (1 if each.game.to_move == BLACK else -1)
        for turn, each in enumerate(analyses)
        if each.played not in (None, each.moves[0].action)
    }
    worst = sorted(losses, key=lambda turn: -losses[turn])[:most]
    worst = [turn for turn in worst if losses[turn] >= _LEAST_MISTAKE]
    return TEMPLATES.get_template("review.html").render(
        record=record,
        reviewer=reviewer,
        graph=win_rate_plot(win_rates, [turn + 1 for turn in worst]),
        mistakes=[_mistake(t + 1, analyses[t], record.actions[t], losses[t]) for t in worst],
    )


def _mistake(number: int, analysis: Analysis, played: int, loss: float) -> dict[str, Any]:
    game, best = analysis.game, analysis.moves[0]
    priors, visits = np.zeros((2, game.pass_action + 1), np.float32)
    for each in analysis.moves:
        priors[each.action], visits[each.action] = each.prior, each.visits
    shown = [c for n, c in enumerate(analysis.moves) if n < 3 or c.action == played]
    return {
        "number": number,
        "mover": COLOUR_NAMES[game.to_move],
        "played": to_vertex(played, game.size),
        "best": to_vertex(best.action, game.size),
        "loss": loss,
        "boards": {
            "Priors, in percent": board_svg(HeatMap(game, priors, played)),
            "Visits, in percent": board_svg(HeatMap(game, visits / max(visits.sum(), 1), played)),
            "Principal variation": variation_svg(game, best.pv[:_LONGEST_PV]),
        },
        "moves": [
            (each, [to_vertex(action, game.size) for action in each.pv[:_LONGEST_PV]])
            for each in shown
        ],
    }
