"""The sections of a report that show its tournament."""

from collections.abc import Mapping

from markupsafe import Markup

from keima.arena.standings import DESCRIPTIONS, Standings
from keima.report.plots import rating_plot
from keima.report.templates import fill


def rating_sections(standings: Standings, paper_elo: Mapping[str, int]) -> Markup:
    return Markup(
        fill(
            "ratings.html",
            standings=standings,
            rows={row.player: row for row in standings.rows},
            descriptions=DESCRIPTIONS,
            paper_elo=paper_elo,
            rating_plot=Markup(rating_plot(standings.rows)),
        )
    )
