"""Comparing the arms of an experiment by playing strength, accuracy and training time.

An arm is a group of training runs whose settings differ only in the random seed.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from keima.arena.ratings import Estimate, describe_lead
from keima.pipeline.experiments.grid import arm_name, shown
from keima.pipeline.experiments.intervals import LARGEST_SQUARED_ERROR, mean_over_seeds
from keima.pipeline.experiments.pool import Arm, Pool, default_player
from keima.pipeline.experiments.runs import CODE, Run, differences
from keima.stages.report.plots import interval_plot, line_plot, scatter_plot
from keima.stages.report.results import Column, Results
from keima.stages.table import OUT

ELO = Column("Elo", "+z,.0f")
# The metrics to compare. Each has the stage that reports it, its key there, and its table column.
FIGURES = {
    "sl_top1": ("sl-policy", "test.top1", Column("SL top-1", ".1%")),
    "rollout_top1": ("rollout-policy", "test.top1", Column("Rollout top-1", ".1%")),
    "rl_top_move_win_rate": ("rl-policy", "top_move.win_rate", Column("RL against SL", ".0%")),
    "value_test_mse": ("value", "test.mse", Column("Value error", ".3f")),
    "policy_value_top1": ("policy-value", "test.top1", Column("Policy-value top-1", ".1%")),
    "zero_start_top1": ("zero-start", "test.top1", Column("Top-1", ".1%")),
}
_CURVES = {
    "SL policy": ("sl-policy", "validation_top1", "held-out top-1, %"),
    "Value network": ("value", "validation_mse", "held-out squared error"),
    "Policy-value network": ("policy-value", "validation_policy_loss", "held-out policy loss"),
}
_MOST_KEYS_IN_A_NAME = 2
_OTHER_TESTS = (
    "Accuracies are left out, since these runs were tested on different games. "
    "`keima evaluate` measures their models on one set."
)


def group_runs(runs: Sequence[Run]) -> list[Arm]:
    """Divide runs into named groups, called arms, whose runs differ only in their random seeds."""
    groups: list[list[Run]] = []
    for run in runs:
        for group in groups:
            is_new_seed = all(each.settings["seed"] != run.settings["seed"] for each in group)
            if is_new_seed and not differences([group[0].settings, run.settings]):
                group.append(run)
                break
        else:
            groups.append([run])
    keys = differences([group[0].settings for group in groups])
    keys = {key: own for key, own in keys.items() if key != CODE} or keys
    names = [arm_name({key: keys[key][place] for key in keys}) for place in range(len(groups))]
    if not 0 < len(keys) <= _MOST_KEYS_IN_A_NAME or len(set(names)) < len(names):
        names = [group[0].name for group in groups]
    return [Arm(name, group) for name, group in zip(names, groups, strict=True)]


def with_players(arms: Sequence[Arm], players: Sequence[str] = ()) -> list[Arm]:
    """Return the arms (groups of runs), each with the player that will play with its models.

    A player is a description such as `alphago` or `policy,priors=sl`. If `players` is empty, one is
    chosen to suit the runs. If it has several, each arm is repeated for each player.
    """
    if len(players := list(dict.fromkeys(players))) > 1:
        return [Arm(f"{arm.name}: {each}", arm.runs, each) for arm in arms for each in players]
    if players:
        return [Arm(arm.name, arm.runs, players[0]) for arm in arms]
    usual = default_player([run for arm in arms for run in arm.runs])
    graphs = (arm.runs[0].settings["graph"] for arm in arms)
    return [
        Arm(arm.name, arm.runs, "zero" if graph == "zero" else usual)
        for arm, graph in zip(arms, graphs, strict=True)
    ]


def figure(arm: Arm, name: str) -> Estimate | None:
    """Return the mean of a metric over an arm's runs, with a 95% interval.

    An arm's runs differ only in their seeds. `name` is a key of `FIGURES`, such as `sl_top1`. The
    result is None if no run has that metric.
    """
    stage, metric, _ = FIGURES[name]
    found = [each[metric] for run in arm.runs if metric in (each := run.metrics(stage))]
    most = LARGEST_SQUARED_ERROR if metric.endswith("mse") else 1
    return mean_over_seeds(found, most) if found else None


def statements(pool: Pool) -> list[str]:
    """Return sentences that summarise a tournament's results.

    The tournament rates arms, which are groups of runs that differ only in their seeds. The
    sentences compare the best arm with each other arm, and then name the arms that are adjacent in
    the ranking and not significantly different.
    """
    best, *others = pool.ranked()
    lines = [describe_lead(best.name, arm.name, pool.lead(best, arm)) for arm in others]
    for higher, lower in pairwise(others):
        if (lead := pool.lead(higher, lower)).low <= 0:
            lines.append(describe_lead(higher.name, lower.name, lead))
    return lines


def compare(title: str, arms: Sequence[Arm], pool: Pool | None) -> Results:
    """Return the table, summary and plots that compare some arms.

    An arm is a group of runs that differ only in their seeds. `pool` is the tournament that rated
    the arms, and may be None if there is only one arm. When there is a tournament, a metric that is
    the same in all arms is left out.
    """
    test_sets = {run.test_set for arm in arms for run in arm.runs if run.has("ingest")}
    figures = [name for name in FIGURES if len(test_sets) < 2 or not name.endswith("top1")]
    rows: list[dict[str, Any]] = [
        {"arm": arm.name, "seeds": len(arm.runs), "seconds": _seconds(arm)}
        | {"elo": pool.lead(arm) if pool else None}
        | {name: figure(arm, name) for name in figures}
        for arm in arms
    ]
    columns = {"arm": Column("Arm"), "seeds": Column("Seeds")} | ({"elo": ELO} if pool else {})
    for name in figures:
        if any(row[name] for row in rows) and (len({row[name] for row in rows}) > 1 or not pool):
            columns[name] = FIGURES[name][2]
    columns["seconds"] = Column("Time a run", "time")
    differing = differences([arm.runs[0].settings for arm in arms])
    players = " and ".join(dict.fromkeys(arm.player for arm in arms))
    method = f"Elo is that of {players}, above the first arm. {pool.method()} " if pool else ""
    method += "A model's own figures have 95% intervals over the seeds. "
    method += "A run's time is that of making its models, shared stages included."
    return Results(
        title,
        columns,
        rows,
        [*(statements(pool) if pool else []), *([_OTHER_TESTS] if len(test_sets) > 1 else [])],
        method,
        (_rating_plots(pool, rows) if pool else {}) | _curve_plots(arms),
        {key: list(map(shown, values)) for key, values in differing.items()},
    )


def _seconds(arm: Arm) -> float | None:
    known = [run.seconds for run in arm.runs if run.seconds]
    return float(np.mean(known)) if known else None


def _rating_plots(pool: Pool, rows: Sequence[Mapping[str, Any]]) -> dict[str, Markup]:
    label = "Elo above the first arm"
    plots = {"Strength": interval_plot({row["arm"]: row["elo"] for row in rows}, label)}
    if all(run.seconds for arm in pool.arms for run in arm.runs):
        points = {}
        for arm in pool.arms:
            minutes = [(run.seconds or 0) / 60 for run in arm.runs]
            points[arm.name] = list(zip(minutes, pool.ratings(arm), strict=True))
        plots["Strength and cost of each run"] = scatter_plot(points, "minutes", label)
    return plots


def _curve_plots(arms: Sequence[Arm]) -> dict[str, Markup]:
    plots = {}
    for title, (stage, column, y_label) in _CURVES.items():
        if not all(run.has(stage) for arm in arms for run in arm.runs):
            continue
        columns: dict[str, pd.Series[float]] = {}
        for number, arm in enumerate(arms):
            tables = (
                pd.read_csv(r.folder / OUT / stage / "curves.csv", index_col=0) for r in arm.runs
            )
            seeds = pd.concat([table.reindex(columns=[column]) for table in tables], axis=1)
            parts = {"": seeds.mean(axis=1), "_low": seeds.min(axis=1), "_high": seeds.max(axis=1)}
            columns |= {f"{number}{part}": each for part, each in parts.items()}
        labels = {str(number): arm.name for number, arm in enumerate(arms)}
        table = pd.DataFrame(columns).sort_index()
        plots[f"{title}: the mean and range of the seeds"] = line_plot(
            table, "step", y_label, labels
        )
    return plots
