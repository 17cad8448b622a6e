"""The plots that show whether training went well."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from keima.arena.ratings import win_rate
from keima.base.provenance import StageTime
from keima.stages.report.plots import line_plot


class Curve(NamedTuple):
    y_label: str
    labels: Mapping[str, str]
    """The legend label of each column to draw. A column that the run did not log is skipped."""
    even: float | None = None
    """The value at which both sides of a match are level, which is drawn as a line."""


def _both(y_label: str, column: str, **others: str) -> Curve:
    labels = {f"train_{column}": "training", f"validation_{column}": "held out"}
    return Curve(y_label, labels | others)


EVERY_TRAINER = {
    "Entropy of the policy": Curve("nats", {"entropy": ""}),
    "Gradient norm": Curve("L2 norm", {"gradient_norm": ""}),
    "Pace": Curve("seconds a step", {"pace": ""}),
}
STAGE_CURVES = {
    "sl-policy": {
        "Accuracy": _both("top-1, %", "top1"),
        "Loss": _both("cross-entropy", "cross_entropy"),
    },
    "rollout-policy": {
        "Accuracy": Curve(
            "held-out top-1, %",
            {"validation_top1": "rollout policy", "validation_tree_top1": "tree policy"},
        ),
        "Loss": Curve(
            "cross-entropy", {"rollout_loss": "training", "validation_cross_entropy": "held out"}
        ),
    },
    "rl-policy": {
        "Win rate": Curve(
            "sampled, unequal sharpness, %",
            {"win_rate_against_sl": "against SL", "win_rate_against_pool": "against the pool"},
            even=0.5,
        ),
        "Divergence from the start": Curve("nats", {"kl_divergence": ""}),
        "The critic's loss": Curve("cross-entropy", {"ownership_loss": ""}),
    },
    "value": {"Loss": _both("mean squared error", "mse", validation_constant_mse="constant")},
    "policy-value": {
        "Policy loss": _both("cross-entropy", "policy_loss"),
        "Value loss": _both("cross-entropy", "value_loss"),
        "Ownership loss": _both("cross-entropy", "ownership_loss"),
        "Distance from the lead of the teacher or the start": _both("points", "score_error"),
        "Dead units": Curve("of the blocks' inner units, %", {"dead_units": ""}),
    },
}
ZERO_CURVES = {
    "Results": Curve(
        "games, %",
        {"black_win_share": "Black's score", "resigned": "resigned", "draws": "drawn"},
    ),
    "Early passes and false resignations": Curve(
        "games, %",
        {"early_passes": "with an early pass", "false_resignations": "false resignations"},
    ),
    "Game length": Curve("moves", {"game_length": "mean"}),
    "Training": Curve(
        "loss",
        {"policy_loss": "policy", "value_loss": "value", "ownership_loss": "ownership"},
    ),
    "Gating": Curve("win rate, %", {"gate_win_rate": "against the best so far"}, even=0.5),
    **EVERY_TRAINER,
    "Pace": Curve("seconds a generation", {"pace": ""}),
}


def health_plots(
    table: pd.DataFrame, x_label: str, curves: Mapping[str, Curve]
) -> dict[str, Markup]:
    return {
        title: line_plot(table, x_label, y_label, logged, width=3.8, even=even)
        for title, (y_label, labels, even) in curves.items()
        if (logged := {column: label for column, label in labels.items() if column in table})
    }


def add_band(table: pd.DataFrame, column: str, games: "int | pd.Series[int]") -> None:
    """Add the 95% interval of a column to the table, as the columns COLUMN_low and COLUMN_high.

    The column holds rates, such as win rates. `games` is the number of games behind each rate.
    Nothing is added if the table lacks the column.
    """
    if column in table:
        counts = pd.Series(games, table.index).clip(lower=1)
        rates = [win_rate(share * n, n) for share, n in zip(table[column], counts, strict=True)]
        table[f"{column}_low"] = [rate.low for rate in rates]
        table[f"{column}_high"] = [rate.high for rate in rates]


def pace(time: StageTime, first_step: int = 0) -> "pd.Series[float]":
    """Return the mean seconds per training step since the previous logged step, indexed by step.

    The time includes the evaluations on held-out data. `first_step` is the step at which the stage
    began.
    """
    seconds = pd.Series({first_step: 0.0} | time.at_step)
    return (seconds.diff() / seconds.index.to_series().diff()).iloc[1:]
