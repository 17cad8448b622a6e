"""The searches that stream progress reports to the web page.

Each is a generator, so it searches only while its reports are being read.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import count
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt

from keima.frontends.web.games import Line
from keima.go import sensible_moves
from keima.go.match_state import MatchState
from keima.players.analysis.positions import Analyser, PositionResult
from keima.players.analysis.review import review_game
from keima.search.restrictions import Avoid

MOST_VISITS = 20_000

_SECONDS_BETWEEN_REPORTS = 0.25
_MOVES_SHOWN = 12
_ROLLOUTS_PER_REPORT = 8

Reports = Iterator[dict[str, Any]]


class SearchRequest(Line):
    player: NonNegativeInt = 0
    visits: Annotated[int, Field(ge=2, le=MOST_VISITS)] = 1600
    region: Annotated[list[NonNegativeInt], Field(max_length=361)] = []
    """The points that the next move is restricted to, or empty for no restriction."""
    inside: bool = False
    """Whether the reports also show what the search's choice is based on.

    They then have the priors and visit counts of the moves, and two win rates for a move: one from
    the value network and one from rollouts.
    """


def watch_search(analyser: Analyser, state: MatchState, request: SearchRequest) -> Reports:
    """Search a position, and yield a dictionary with the results so far a few times a second.

    Win rates and leads are for the side to move, except for those whose keys start with `black`,
    which are for Black.
    """
    colour = request.colour or state.to_move
    avoid = [Avoid.all_but(colour, request.region, state.size)] if request.region else []
    analysis, is_due = analyser.begin(state, colour, request.visits, avoid), _timer()
    game, rollouts = analysis.search.root, dict[int, list[float]]()
    ownership = analyser.evaluate(state, [game]).ownership[0]
    for number in count():
        analyser.advance([analysis])
        if analysis.left > 0 and number != 1 and not is_due():
            continue
        found = analyser.result(analysis)
        report = _report(found) | {
            "is_done": analysis.left <= 0,
            "caveats": analyser.caveats(state),
        }
        report["black_ownership"] = _rounded(ownership * found.black_sign)
        if request.inside:
            if not rollouts:
                values = _values_of_moves(analyser, state, found)
            shown = [move.action for move in found.moves[:_MOVES_SHOWN]]
            after = [game.after([action]) for action in shown]
            results = analyser.roll_out(after, _ROLLOUTS_PER_REPORT, number).value
            for action, value in zip(shown, results.tolist(), strict=True):
                rollouts.setdefault(action, []).append((1 - value) / 2)
            report |= {
                "policy": {move.action: round(move.prior, 4) for move in found.moves},
                "visit_counts": {move.action: move.visits for move in found.moves if move.visits},
                "values": values,
                "rollouts": {action: float(np.mean(rollouts[action])) for action in shown},
            }
        yield report
        if analysis.left <= 0:
            return
        is_due = _timer()  # restart the timer, since a report may take longer than the interval


def watch_review(analyser: Analyser, state: MatchState) -> Reports:
    is_due = _timer()
    for review in review_game(analyser, state):
        if is_due() or review.progress == 1:
            yield asdict(review)


def _report(found: PositionResult) -> dict[str, Any]:
    moves = [
        {
            "line": move.pv[:12],
            "prior": move.prior,
            "visits": move.visits,
            "win_rate": (1 + move.value) / 2,
            "lead": move.score,
        }
        for move in found.moves[:_MOVES_SHOWN]
        if move.visits
    ]
    return {
        "moves": moves,
        "visits": found.visits,
        "black_win_rate": (1 + found.value * found.black_sign) / 2,
        "black_lead": found.score * found.black_sign,
    }


def _values_of_moves(
    analyser: Analyser, state: MatchState, found: PositionResult
) -> dict[int, float]:
    """Return the value network's win rate for each sensible move, keyed by the move's action.

    A sensible move is legal and does not fill the mover's own eye. If there is none, a pass is
    evaluated. The win rate is that of the side that makes the move.
    """
    actions = np.flatnonzero(sensible_moves([found.game])).tolist() or [found.game.pass_action]
    values = analyser.values(state, [found.game.after([action]) for action in actions])
    return dict(zip(actions, _rounded((1 - values) / 2), strict=False))


def _rounded(figures: Any) -> list[float]:
    return [round(each, 3) for each in figures.tolist()]


def _timer() -> Callable[[], bool]:
    last = time.monotonic()

    def is_due() -> bool:
        nonlocal last
        if found := time.monotonic() - last >= _SECONDS_BETWEEN_REPORTS:
            last = time.monotonic()
        return found

    return is_due
