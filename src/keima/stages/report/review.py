"""The HTML page of a game review, which shows the win rate, the score and the mistakes."""

from typing import Any

from keima.go.coordinates import COLOUR_NAMES, to_vertex
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.players.analysis.review import Mistake, Review
from keima.stages.report.boards import variation_svg
from keima.stages.report.plots import game_plot
from keima.stages.report.templates import TEMPLATES


def render_review(
    state: MatchState, record: Record, review: Review, reviewer: str, found: int, stamp: str
) -> str:
    """Return the page of a review.

    `found` is the number of mistakes that the search found, of which `review` may have only the
    largest. `stamp` is a line that lets a later review recognise the page.
    """
    marked = [mistake.turn + 1 for mistake in review.mistakes]
    return TEMPLATES.get_template("report/review.html").render(
        record=record,
        reviewer=reviewer,
        found=found,
        stamp=stamp,
        caveats=review.caveats,
        win_rates=game_plot([point.black_win_rate for point in review.points], marked, True),
        leads=game_plot([point.black_lead for point in review.points], marked, False),
        mistakes=[_mistake(state, mistake) for mistake in review.mistakes],
    )


def _mistake(state: MatchState, mistake: Mistake) -> dict[str, Any]:
    game = state.until(mistake.turn).game(mistake.colour)
    choices = {"Played": mistake.played, "Better": mistake.best}
    return {
        "number": mistake.turn + 1,
        "mover": COLOUR_NAMES[mistake.colour],
        "summary": mistake.describe(state.size),
        "boards": {name: variation_svg(game, each.line) for name, each in choices.items()},
        "moves": [
            (each, [to_vertex(action, state.size) for action in each.line])
            for each in choices.values()
        ],
    }
