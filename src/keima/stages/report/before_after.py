"""A network's test metrics before and after training, with 95% intervals.

The positions of one game are not independent, so the test games are divided into groups, and an
interval comes from the spread of the groups' means. The change from before to after is computed for
each group, and gets its interval in the same way.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from keima.arena.ratings import Estimate
from keima.base.progress import progress
from keima.data.ownership import OwnershipDataset
from keima.go import Game
from keima.networks.accuracy import move_scores, summarise_moves, summarise_outcomes
from keima.networks.evaluator import Evaluator

HEADINGS = ("Test split", "Before", "After", "Change")

_GROUPS = 20
# Each metric's title and number format.
_METRICS = {
    "top1": ("Top move played", ".1%"),
    "top5": ("Played move in top 5", ".1%"),
    "cross_entropy": ("Cross-entropy", ".2f"),
    "winner": ("Winner named", ".1%"),
    "score_error": ("Score error, points", ".1f"),
    "ownership": ("Owners named", ".1%"),
}

Figures = dict[str, dict[str, float]]
"""Test results by metric, such as {"top1": {"before": 0.40, "before_low": 0.39, ...}}.

A metric has the entries `before`, `after` and `change`, and a `_low` and a `_high` entry for the
95% interval of each.
"""


def before_and_after(
    networks: Mapping[str, Evaluator[Game]], positions: OwnershipDataset, most: int | None
) -> Figures:
    """Return a network's test metrics before and after training, and the change between them.

    `networks` has the trained network under "after", and may have the starting one under "before".
    Each is measured on at most `most` positions. The 95% intervals come from dividing the games
    into 20 groups, so a metric is left out unless at least two groups have a value for it.
    """
    indices = positions.spread(most)
    groups = positions.game_numbers(indices) % _GROUPS
    tables = {}
    with progress("testing", len(indices) * len(networks)) as advance:
        for name, network in networks.items():
            rows = []
            for group in np.unique(groups):
                samples = list(positions.samples(own := indices[groups == group]))
                moves = summarise_moves(move_scores(network, samples))
                rows.append(moves | summarise_outcomes(network, samples))
                advance(len(own))
            tables[name] = pd.DataFrame(rows)
    if "before" in tables:
        tables["change"] = tables["after"] - tables["before"]

    sizes, figures = pd.Series(np.unique(groups, return_counts=True)[1]), Figures()
    for name, table in tables.items():
        for metric in table.columns:
            if len(means := table[metric].dropna()) > 1:
                estimate = _weighted_mean(means, sizes[means.index])
                figures.setdefault(metric, {}).update(estimate.figures(name))
    return figures


def table_rows(figures: Figures) -> dict[str, list[str]]:
    """Return the rows of the report's table, as {metric's title: [before, after, change]}."""
    return {
        title: [_cell(figures[metric], column, form) for column in ("before", "after", "change")]
        for metric, (title, form) in _METRICS.items()
        if metric in figures
    }


def _cell(figures: Mapping[str, float], column: str, form: str) -> str:
    if column not in figures:
        return ""
    form = f"+z{form}" if column == "change" else f"z{form}"
    value, low, high = (figures[column + end] for end in ("", "_low", "_high"))
    return f"{value:{form}} ({low:{form}} to {high:{form}})"


def _weighted_mean(means: "pd.Series[float]", sizes: "pd.Series[int]") -> Estimate:
    shares, count = sizes / sizes.sum(), len(means)
    mean = float((shares * means).sum())
    variance = ((shares * (means - mean)) ** 2).sum() * count / (count - 1)
    radius = float(stats.t.ppf(0.975, count - 1) * np.sqrt(variance))
    return Estimate(mean, mean - radius, mean + radius)
