"""A network's test metrics before and after training, with 95% intervals."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from keima.arena.ratings import Estimate
from keima.data.positions import PositionDataset
from keima.data.samples import Sample
from keima.go import Game
from keima.networks.accuracy import Scores
from keima.networks.breakdown import clustered_margin
from keima.networks.evaluator import Evaluator

HEADINGS = ("Test split", "Before", "After", "Change")

# Each metric's title and number format.
_METRICS = {
    "top1": ("Top move played", ".1%"),
    "top5": ("Played move in top 5", ".1%"),
    "cross_entropy": ("Cross-entropy", ".2f"),
    "winner": ("Winner named", ".1%"),
    "score_error": ("Score error, points", ".1f"),
}

Figures = dict[str, dict[str, float]]
"""Test results by metric, such as {"top1": {"before": 0.40, "before_low": 0.39, ...}}.

A metric has the entries `before`, `after` and `change`, and a `_low` and a `_high` entry for the
95% interval of each.
"""


def before_and_after(
    networks: Mapping[str, Evaluator[Game]],
    score: Callable[[Evaluator[Game], Iterable[Sample]], Scores],
    positions: PositionDataset,
    most: int | None,
) -> Figures:
    """Return a network's test metrics before and after training, and the change between them.

    `networks` has the trained network under "after", and may have the starting one under "before".
    The function `score` measures each on the same positions, at most `most` of them. A metric that
    fewer than two games have is left out, since it has no interval.
    """
    indices = positions.spread(most)
    games, figures = positions.game_numbers(indices), Figures()
    columns = {
        name: score(each, positions.samples(indices, "testing")) for name, each in networks.items()
    }
    if before := columns.get("before"):
        columns["change"] = {metric: columns["after"][metric] - before[metric] for metric in before}
    for name, scores in columns.items():
        for metric in filter(scores.__contains__, _METRICS):
            is_known = ~np.isnan(scores[metric])
            if len(np.unique(games[is_known])) > 1:
                known = scores[metric][is_known]
                mean, margin = float(known.mean()), clustered_margin(known, games[is_known])
                estimate = Estimate(mean, mean - margin, mean + margin)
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
