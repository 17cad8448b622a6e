"""The report of an AlphaGo run, as one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from keima.arena.standings import Standings
from keima.report.boards import captioned
from keima.report.plots import line_plot
from keima.report.studies import HeatMap
from keima.report.templates import TEMPLATES

# Silver et al. (2016), Extended Data Table 7.
_PAPER_ELO = {"rvp": 2890, "vp": 2177, "rp": 2416, "rv": 2077, "v": 1655, "r": 1457, "p": 1517}
_PAPER_ELO["gnugo"] = 431  # Table 6, at level 10

# For each stage: the plot's title, its y label, and a label for each column to draw.
_CURVES = {
    "sl-policy": (
        "SL policy",
        "top-1, %",
        {"validation_top1": "held out", "train_top1": "training"},
    ),
    "rollout-policy": (
        "Rollout and tree policies",
        "held-out top-1, %",
        {"validation_top1": "rollout policy", "validation_tree_top1": "tree policy"},
    ),
    "rl-policy": (
        "RL policy",
        "win rate, both sampling, %",
        {"win_rate_against_sl": "against SL", "win_rate_against_pool": "against the pool"},
    ),
    "value": (
        "Value network",
        "mean squared error",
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
    warnings: Sequence[str] = (),
) -> str:
    """`metrics` and `curves` are keyed by stage, and `errors` by plot title."""
    return TEMPLATES.get_template("page.html").render(
        name=name,
        standings=standings,
        metrics=metrics,
        paper_elo=_PAPER_ELO,
        curves={
            title: line_plot(curves[stage], "step", y_label, labels)
            for stage, (title, y_label, labels) in _CURVES.items()
        },
        errors={
            title: line_plot(table, "move", "squared error", {c: c for c in table.columns})
            for title, table in errors.items()
        },
        boards=captioned(heat_maps),
        settings=settings,
        warnings=warnings,
    )
