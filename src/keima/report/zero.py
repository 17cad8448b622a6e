"""The report of a Zero run."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from markupsafe import Markup
from scipy.special import softmax

from keima.arena.standings import Standings
from keima.go import legal_moves
from keima.go.record import Record
from keima.networks.accuracy import Predictor
from keima.report.boards import captioned
from keima.report.plots import generation_plot, line_plot
from keima.report.ratings import rating_sections
from keima.report.studies import HeatMap
from keima.report.templates import fill

# For each plot: the y axis, whether that is a share, and the columns to draw if the run has them.
_CURVES = {
    "Who wins": ("games", True, {"black_win_share": "won by Black", "resigned": "resigned"}),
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


def studies_of(game: Record, policy: Predictor) -> list[HeatMap]:
    """The empty board, and two later positions."""
    turns = sorted({0, len(game.actions) // 8, len(game.actions) // 3})
    positions = [game.replay(turn) for turn in turns]
    shares = softmax(np.where(legal_moves(positions), policy(positions), -1e30), axis=1)
    return [HeatMap(p, row, game.actions[p.turn]) for p, row in zip(positions, shares, strict=True)]


def render(
    name: str,
    standings: Standings,
    curves: pd.DataFrame,
    games: int,
    heat_maps: Sequence[HeatMap],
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
        size=standings.size,
        generations=len(curves),
        best=int(curves["best"].iloc[-1]),
        games=games,
        generation_plot=Markup(generation_plot(standings.rows)),
        ratings=rating_sections(standings, {}),
        plots=plots,
        boards=captioned(heat_maps),
        settings=settings,
    )
