"""The report: one HTML page that needs no other file."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup

from keima.arena.standings import Standings
from keima.report.boards import captioned
from keima.report.plots import line_plot
from keima.report.ratings import rating_sections
from keima.report.studies import HeatMap
from keima.report.templates import fill

# Silver et al. (2016), Extended Data Table 7.
_PAPER_ELO = {"rvp": 2890, "vp": 2177, "rp": 2416, "rv": 2077, "v": 1655, "r": 1457, "p": 1517}
_PAPER_ELO["gnugo"] = 431  # Table 6, at level 10

# For each stage: the title, the y axis, whether that is a share, and the columns to draw.
_CURVES = {
    "sl-policy": (
        "SL policy",
        "top-1",
        True,
        {"validation_top1": "held out", "train_top1": "training"},
    ),
    "rollout-policy": (
        "Rollout and tree policies",
        "top-1, held out",
        True,
        {"validation_top1": "rollout policy", "validation_tree_top1": "tree policy"},
    ),
    "rl-policy": (
        "RL policy",
        "games won, both sampling",
        True,
        {"win_rate_against_sl": "against SL", "win_rate_against_pool": "against the pool"},
    ),
    "value": (
        "Value network",
        "mean squared error",
        False,
        {
            "validation_mse": "held out",
            "train_mse": "training",
            "validation_constant_mse": "constant",
        },
    ),
}
CURVE_STAGES = tuple(_CURVES)


def render(
    name: str,
    standings: Standings,
    metrics: Mapping[str, Any],
    curves: Mapping[str, pd.DataFrame],
    errors: Mapping[str, pd.DataFrame],
    heat_maps: Sequence[HeatMap],
    settings: str,
) -> str:
    """`metrics` and `curves` are by stage, and `errors` by the title of each plot."""
    return fill(
        "page.html",
        name=name,
        standings=standings,
        metrics=metrics,
        ratings=rating_sections(standings, _PAPER_ELO),
        curves={
            title: Markup(line_plot(curves[stage], labels, "step", y_label, percent))
            for stage, (title, y_label, percent, labels) in _CURVES.items()
        },
        errors={
            title: Markup(line_plot(table, {c: c for c in table.columns}, "move", "squared error"))
            for title, table in errors.items()
        },
        boards=captioned(heat_maps),
        settings=settings,
    )
