"""The report of a Zero run."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from markupsafe import Markup
from scipy.special import softmax

from keima.arena.standings import Standings
from keima.go import Game
from keima.go.record import Record
from keima.report.boards import captioned
from keima.report.plots import generation_plot, line_plot
from keima.report.ratings import rating_sections
from keima.report.studies import HeatMap
from keima.report.templates import fill
from keima.search.zero import Judge

# For each plot: the y axis, whether that is a share, and the columns to draw if the run has them.
_CURVES = {
    "Who wins": (
        "games",
        True,
        {"black_win_share": "Black's score", "resigned": "resigned", "draws": "drawn"},
    ),
    "What goes wrong": (
        "games",
        True,
        {"early_passes": "with an early pass", "false_resignations": "false resignations"},
    ),
    "Game length": ("moves", False, {"game_length": "mean"}),
    "Training": (
        "loss",
        False,
        {"policy_loss": "policy", "value_loss": "value", "ownership_loss": "ownership"},
    ),
    "The gate": ("games won", True, {"gate_win_rate": "against the best so far"}),
}


def go_boards(game: Record, judge: Judge[Game]) -> list[tuple[str, Markup]]:
    """The empty board and two later positions, each with a caption."""
    turns = sorted({0, len(game.actions) // 8, len(game.actions) // 3})
    positions = [game.replay(turn) for turn in turns]
    shares = softmax(judge(positions, np.zeros(len(turns), np.uint64))[0], axis=1)
    return captioned(
        [HeatMap(p, row, game.actions[p.turn]) for p, row in zip(positions, shares, strict=True)]
    )


def render(
    name: str,
    standings: Standings,
    curves: pd.DataFrame,
    games: int,
    boards: Sequence[tuple[str, Markup]],
    settings: str,
) -> str:
    """`curves` has a row for each generation."""
    plots = {
        title: Markup(line_plot(curves, own, "generation", y_label, percent))
        for title, (y_label, percent, labels) in _CURVES.items()
        if (own := {column: label for column, label in labels.items() if column in curves})
    }
    return fill(
        "zero.html",
        name=name,
        game=standings.game,
        size=standings.size,
        generations=len(curves),
        best=int(curves["best"].iloc[-1]),
        games=games,
        generation_plot=Markup(generation_plot(standings.rows)),
        ratings=rating_sections(standings, {}),
        plots=plots,
        boards=boards,
        settings=settings,
    )
