"""Which games a user does not want."""

import datetime
import re

from keima.data.settings import Filters
from keima.go.record import Record
from keima.go.sgf import Rejection
from keima.go.sgf_values import rank_strength


def first_day(date: str) -> str:
    """An SGF date as YYYY-MM-DD, or "" if it has none."""
    parts = re.search(r"(\d{4})(?:[-/.年](\d\d?)(?:[-/.月](\d\d?))?)?", date)
    return f"{parts[1]}-{parts[2] or 1:0>2}-{parts[3] or 1:0>2}" if parts else ""


def result_kind(result: str) -> str:
    """Of a result in its standard form."""
    if result == "0":
        return "draw"
    kinds = {"R": "resignation", "T": "time", "F": "forfeit"}
    return kinds.get(result[2:], "points") if re.match(r"[BW]\+", result) else "unknown"


def filtered(game: Record, filters: Filters) -> Rejection | None:
    """A game that lacks the rank or date that a filter asks about does not pass it."""
    if (least := rank_strength(filters.least_rank or "")) is not None:
        ranks = (rank_strength(game.black_rank), rank_strength(game.white_rank))
        if any(rank is None or rank < least for rank in ranks):
            return Rejection("filtered by rank", f"ranks {game.black_rank!r}, {game.white_rank!r}")
    if filters.first_date or filters.last_date:
        first, last = (
            filters.first_date or datetime.date.min,
            filters.last_date or datetime.date.max,
        )
        if not first.isoformat() <= first_day(game.date) <= last.isoformat():
            return Rejection("filtered by date", f"date {game.date!r}")
    if filters.most_handicap is not None and len(game.black_setup) > filters.most_handicap:
        return Rejection("filtered by handicap", f"{len(game.black_setup)} stones")
    if filters.komi and not min(filters.komi) <= game.komi <= max(filters.komi):
        return Rejection("filtered by komi", f"komi {game.komi:g}")
    if len(game.actions) < filters.least_moves:
        return Rejection("filtered by length", f"{len(game.actions)} moves")
    if filters.results and result_kind(game.result) not in filters.results:
        return Rejection("filtered by result", result_kind(game.result))
    return None
