"""The searches that send progress reports to the web page.

Each is a generator, so it searches only while its reports are being read. The last report has
`is_done`. Win rates and leads are for the side to move, unless their keys start with `black`.
"""

import time
from collections.abc import Iterator
from dataclasses import asdict
from itertools import count
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt

from keima.base.errors import KeimaError
from keima.frontends.web.games import Line
from keima.frontends.web.players import Choice
from keima.go import Game, sensible_moves
from keima.go.match_state import MatchState
from keima.players.analysis.positions import Analyser, PositionResult
from keima.players.analysis.review import Point, compare_moves, review_game, review_visits
from keima.search.restrictions import Avoid

MOST_VISITS = 20_000

_SECONDS_BETWEEN_REPORTS = 0.25
_MOVES_SHOWN = 12
_ROLLOUTS_PER_REPORT = 8

Reports = Iterator[dict[str, Any]]


class PlayerRequest(Line):
    player: str = ""
    """The name of the player that is asked, or "" for that of the command line."""


class SearchRequest(PlayerRequest):
    visits: Annotated[int, Field(ge=2, le=MOST_VISITS)] = 1600
    region: Annotated[list[NonNegativeInt], Field(max_length=361)] = []
    """The points that the next move is restricted to, or empty for no restriction."""
    inside: bool = False
    """Whether the reports also show what the search's choice is based on.

    They then have the policy network's output, the visit counts of the moves, and two win rates for
    a move: one from the value network and one from rollouts.
    """


class Attempt(PlayerRequest):
    """A request to judge the move that the user tried, against the best move of a review."""

    tried: NonNegativeInt
    best: NonNegativeInt


def watch_search(player: Choice, request: SearchRequest) -> Reports:
    """Search a position, and yield the results so far a few times a second."""
    state = request.state()
    analyser, colour = player.analyser(state.size), request.colour or state.to_move
    avoid = [Avoid.all_but(colour, request.region, state.size)] if request.region else []
    analysis = analyser.begin(state, colour, request.visits, avoid)
    game, rollouts = analysis.search.root, dict[int, list[float]]()
    ownership = analyser.evaluate(state, [game]).ownership[0]
    fixed = {"caveats": analyser.caveats(state)}
    fixed |= _network_views(analyser, state, game) if request.inside else {}
    due_at = _next_report_time()
    for number in count():
        analyser.advance([analysis])
        if analysis.left > 0 and number != 1 and time.monotonic() < due_at:
            continue
        found = analyser.result(analysis)
        report = fixed | _report(found) | {"is_done": analysis.left <= 0}
        report["black_ownership"] = _rounded(ownership * found.black_sign)
        if request.inside:
            shown = [*{*(move.action for move in found.moves[:_MOVES_SHOWN]), game.pass_action}]
            after = [game.after([action]) for action in shown]
            results = analyser.roll_out(after, _ROLLOUTS_PER_REPORT, number).value
            for action, value in zip(shown, results.tolist(), strict=True):
                rollouts.setdefault(action, []).append((1 - value) / 2)
            report["visit_counts"] = {m.action: m.visits for m in found.moves if m.visits}
            report["rollouts"] = {action: float(np.mean(rollouts[action])) for action in shown}
        yield report
        if analysis.left <= 0:
            return
        due_at = _next_report_time()


def watch_review(player: Choice, request: PlayerRequest) -> Reports:
    """Review a game. Each report has only those points of the graphs that are new or changed."""
    state, sent, due_at = request.state(), set[Point](), _next_report_time()
    for review in review_game(player.analyser(state.size), state):
        if review.progress == 1 or time.monotonic() >= due_at:
            yield {
                "points": [asdict(point) for point in review.points if point not in sent],
                "mistakes": [asdict(mistake) for mistake in review.mistakes],
                "caveats": review.caveats,
                "progress": review.progress,
                "is_done": review.progress == 1,
            }
            sent, due_at = set(review.points), _next_report_time()


def watch_attempt(player: Choice, attempt: Attempt) -> Reports:
    """Compare the two moves as a review does. The last report has the points that the user lost."""
    state = attempt.state()
    analyser, colour = player.analyser(state.size), attempt.colour or state.to_move
    actions, due_at = (attempt.tried, attempt.best), _next_report_time()
    if not all(
        action <= state.pass_action and state.game(colour).is_legal(action) for action in actions
    ):
        raise KeimaError("That move is illegal here.")
    steps = compare_moves(analyser, state, colour, actions, review_visits(analyser, state), None)
    while True:
        try:
            next(steps)
        except StopIteration as finished:
            tried, best = finished.value
            break
        if time.monotonic() >= due_at:
            yield {"is_done": False}
            due_at = _next_report_time()
    yield {"loss": round(best.lead - tried.lead, 1), "line": tried.line, "is_done": True}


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


def _network_views(analyser: Analyser, state: MatchState, game: Game) -> dict[str, Any]:
    """Return what the networks think of each move without a search, as two mappings by action.

    `policy` has the probability of each action. `values` has the mover's win rate after a pass,
    and after each legal move that does not fill the mover's own eye. `values` is empty if the
    player has no value network that suits the game's komi and handicap.
    """
    actions = [*np.flatnonzero(sensible_moves([game])).tolist(), game.pass_action]
    values = analyser.values(state, [game.after([action]) for action in actions])
    return {
        "policy": dict(enumerate(_rounded(analyser.network_policy(state, game)))),
        "values": dict(zip(actions, _rounded((1 - values) / 2), strict=False)),
    }


def _rounded(figures: Any) -> list[float]:
    return [round(each, 3) for each in figures.tolist()]


def _next_report_time() -> float:
    return time.monotonic() + _SECONDS_BETWEEN_REPORTS
