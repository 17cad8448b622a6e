"""The report of a run that learnt from a teacher."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from keima.arena.standings import Standings
from keima.base.provenance import Provenance
from keima.stages.report.health import EVERY_TRAINER, STAGE_CURVES, health_plots
from keima.stages.report.templates import TEMPLATES


def render(
    name: str,
    standings: Standings,
    metrics: Mapping[str, Any],
    curves: pd.DataFrame,
    settings: str,
    provenance: Provenance,
    warnings: Sequence[str],
) -> str:
    """Return the report of a distillation run as HTML.

    `metrics` is keyed by stage, and `curves` holds the training curves of `policy-value`.
    """
    return TEMPLATES.get_template("distil.html").render(
        name=name,
        standings=standings,
        labels=metrics["labels"],
        network=metrics["policy-value"],
        plots=health_plots(curves, "step", STAGE_CURVES["policy-value"] | EVERY_TRAINER),
        stages=list(metrics),
        provenance=provenance,
        settings=settings,
        warnings=warnings,
    )
