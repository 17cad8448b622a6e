"""The report of an AlphaGo run, as one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from keima.arena.standings import Standings
from keima.base.provenance import Provenance
from keima.stages.report.boards import captioned
from keima.stages.report.gains import stage_gains
from keima.stages.report.health import EVERY_TRAINER, STAGE_CURVES, health_plots
from keima.stages.report.plots import line_plot
from keima.stages.report.studies import HeatMap
from keima.stages.report.templates import TEMPLATES

# Silver et al. (2016), Extended Data Table 7.
PAPER_ELO = {"rvp": 2890, "vp": 2177, "rp": 2416, "rv": 2077, "v": 1655, "r": 1457, "p": 1517}
PAPER_ELO["gnugo"] = 431  # Table 6, at level 10


def render(
    name: str,
    standings: Standings,
    metrics: Mapping[str, Any],
    curves: Mapping[str, pd.DataFrame],
    errors: Mapping[str, pd.DataFrame],
    heat_maps: Sequence[HeatMap],
    settings: str,
    provenance: Provenance,
    warnings: Sequence[str] = (),
) -> str:
    """Return the report of an AlphaGo run as HTML.

    `metrics` and `curves` are keyed by stage, and `errors` by plot title.
    """
    return TEMPLATES.get_template("page.html").render(
        name=name,
        standings=standings,
        metrics=metrics,
        paper_elo=PAPER_ELO,
        gains=stage_gains(standings, metrics["rl-policy"]["top_move"]),
        health={
            stage: health_plots(table, "step", STAGE_CURVES[stage] | EVERY_TRAINER)
            for stage, table in curves.items()
        },
        stages=list(metrics),
        provenance=provenance,
        errors={
            title: line_plot(table, "move", "squared error", {c: c for c in table.columns})
            for title, table in errors.items()
        },
        boards=captioned(heat_maps),
        settings=settings,
        warnings=warnings,
    )
