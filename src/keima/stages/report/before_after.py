"""A network's test metrics before and after training, with 95% intervals.

The positions of one game are not independent, so the test games are divided into groups, and an
interval comes from the spread of the groups' means. A change is measured within each group.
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
"""For each metric, its `before`, `after` and `change`, each with the bounds of its interval."""


def before_and_after(
    networks: Mapping[str, Evaluator[Game]], positions: OwnershipDataset, most: int | None
) -> Figures:
    """Measure the network `after`, and any network `before`, on at most `most` positions.

    A metric that fewer than two groups of games have is left out.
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
    """Return the cells under the last three `HEADINGS`, by the title of their row."""
    return {
        title: [_cell(figures[metric], column, form) for column in ("before", "after", "change")]
        for metric, (title, form) in _METRICS.items()
        if metric in figures
    }


def _cell(figures: Mapping[str, float], column: str, form: str) -> str:
    if column not in figures:
        return ""
    form = f"+z{form}" if column == "change" else form
    value, low, high = (figures[column + end] for end in ("", "_low", "_high"))
    return f"{value:{form}} ({low:{form}} to {high:{form}})"


def _weighted_mean(means: "pd.Series[float]", sizes: "pd.Series[int]") -> Estimate:
    shares, count = sizes / sizes.sum(), len(means)
    mean = float((shares * means).sum())
    variance = ((shares * (means - mean)) ** 2).sum() * count / (count - 1)
    radius = float(stats.t.ppf(0.975, count - 1) * np.sqrt(variance))
    return Estimate(mean, mean - radius, mean + radius)
