"""Plots as inline SVG."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle

import matplotlib as mpl
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from keima.arena.ratings import Estimate
from keima.arena.standings import Standing

_COLOURS = ["#1f6f8b", "#d9772b", "#8a8f98", "#5b9a4b", "#8e5fa8", "#c0463f", "#b5a126", "#1d2327"]


def rating_plot(rows: Sequence[Standing]) -> Markup:
    return interval_plot({row.player: row.rating for row in rows}, "Elo, with 95% interval")


def interval_plot(estimates: Mapping[str, Estimate], x_label: str) -> Markup:
    figure, axes = _figure(5.0, 0.9 + 0.3 * len(estimates))
    names, rows = list(map(_literal, estimates)), estimates.values()
    errors = [[row.value - row.low for row in rows], [row.high - row.value for row in rows]]
    axes.errorbar([row.value for row in rows], names, xerr=errors, fmt="o", color=_COLOURS[0])
    axes.set(xlabel=x_label, ylim=(len(names) - 0.5, -0.5))
    return _svg(figure)


def generation_plot(rows: Sequence[Standing]) -> Markup:
    """Plot Elo against the generation, for the players named `gen-1`, `gen-2` and so on.

    Each other player, such as a fixed opponent, is drawn as a horizontal line.
    """
    figure, axes = _figure(10.0, 3.6)
    nets = {int(row.player[4:]): row for row in rows if row.player.startswith("gen-")}
    numbers, curve = zip(*sorted(nets.items()), strict=True)
    lows, highs = [row.low for row in curve], [row.high for row in curve]
    axes.fill_between(numbers, lows, highs, color=_COLOURS[0], alpha=0.15, linewidth=0)
    axes.plot(numbers, [row.elo for row in curve], marker="o", color=_COLOURS[0])
    for row in rows:
        if row not in curve:
            axes.axhline(row.elo, color=_COLOURS[2], linestyle="--", linewidth=1)
            axes.annotate(row.player, (numbers[-1], row.elo), ha="right", va="bottom")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="generation", ylabel="Elo, with 95% interval")
    return _svg(figure)


def line_plot(
    table: pd.DataFrame,
    x_label: str,
    y_label: str,
    labels: Mapping[str, str],
    width: float = 5.0,
    even: float | None = None,
) -> Markup:
    """Plot the columns named in `labels` against the table's index.

    `labels` maps each column to its label in the legend. If `y_label` ends in %, the values are
    shown as percentages. A column gets a shaded band if the table also has columns with its name
    plus `_low` and `_high`. A dashed line is drawn at the height `even`, if that is given.
    """
    figure, axes = _figure(width, 0.6 * width)
    for colour, (column, label) in zip(cycle(_COLOURS), labels.items(), strict=False):
        known = table.dropna(subset=[column])
        axes.plot(known.index, known[column], marker=".", color=colour, label=_literal(label))
        if f"{column}_low" in table:
            band = known[f"{column}_low"], known[f"{column}_high"]
            axes.fill_between(known.index, *band, color=colour, alpha=0.15, linewidth=0)
    if even is not None:
        axes.axhline(even, color=_COLOURS[2], linestyle="--", linewidth=1, gid="even")
    if y_label.endswith("%"):
        axes.yaxis.set_major_formatter(PercentFormatter(1, symbol=""))
    axes.set(xlabel=x_label, ylabel=y_label)
    if any(labels.values()):
        axes.legend(frameon=False)
    return _svg(figure)


def scatter_plot(
    points: Mapping[str, Sequence[tuple[float, float]]], x_label: str, y_label: str
) -> Markup:
    """Plot named groups of (x, y) points, each group in its own colour."""
    figure, axes = _figure(5.0, 3.0 + 0.12 * len(points))
    for colour, (name, own) in zip(cycle(_COLOURS), points.items(), strict=False):
        axes.plot(*zip(*own, strict=True), "o", color=colour, label=_literal(name))
    for axis, label in ((axes.xaxis, x_label), (axes.yaxis, y_label)):
        axis.set_label_text(label)
        if label.endswith("%"):
            axis.set_major_formatter(PercentFormatter(1, symbol=""))
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    return _svg(figure)


def game_plot(figures: Sequence[float], marked: Sequence[int], are_shares: bool) -> Markup:
    """Plot a value, such as the win rate, after each move. The moves in `marked` are labelled."""
    figure, axes = _figure(10.0, 2.4)
    even = 0.5 if are_shares else 0
    axes.fill_between(range(len(figures)), figures, even, color=_COLOURS[0], alpha=0.15)
    axes.plot(figures, color=_COLOURS[0])
    for move in marked:
        axes.plot(move, figures[move], "o", color=_COLOURS[1])
        axes.annotate(str(move), (move, figures[move]), (4, 5), textcoords="offset points")
    if are_shares:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(ylim=(-0.02, 1.02))
    axes.set(xlabel="move", xlim=(0, len(figures)))
    return _svg(figure)


def _literal(text: str) -> str:
    """Escape dollar signs, which Matplotlib would read as the start of mathematics."""
    return text.replace("$", r"\$")


def _figure(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8")
    axes.set_axisbelow(True)
    return figure, axes


def _svg(figure: Figure) -> Markup:
    """Return a figure as SVG with no date or random ids, so that equal figures give equal bytes."""
    text = io.StringIO()
    with mpl.rc_context({"svg.hashsalt": "keima", "svg.fonttype": "none"}):
        blank = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=blank)
    return Markup("<svg" + text.getvalue().partition("<svg")[2])
