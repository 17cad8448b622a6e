"""Figure 2b of the 2016 AlphaGo paper: how well values and rollouts predict the winner."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.base.seeds import stream
from keima.go import Game
from keima.networks.evaluator import Evaluator, NetOutput, Seeds
from keima.networks.rollout import RolloutPolicy
from keima.pipeline.experiments.intervals import LARGEST_SQUARED_ERROR, mean_over_seeds
from keima.pipeline.experiments.paper import Budget
from keima.pipeline.experiments.pool import Arm
from keima.pipeline.experiments.runs import Run
from keima.players.player import play_out
from keima.players.policy import PolicyPlayer
from keima.players.variants import Models
from keima.stages.recipe import Recipe
from keima.stages.report.plots import line_plot
from keima.stages.report.results import Column, Results
from keima.stages.report.studies import error_by_move, mean_of_rollouts
from keima.stages.table import OUT

_LABELS = {
    "uniform": "Uniform rollouts",
    "fast": "Fast rollouts",
    "sl": "SL rollouts",
    "rl": "RL rollouts",
    "value": "Value network",
}


def value_error(recipe: Recipe, trained: Mapping[str, Arm], budget: Budget) -> Results:
    """Measure how well the value network and rollouts predict a game's result, by move number.

    The measure is the mean squared error. Rollouts are played in four ways: uniformly at random,
    and by the fast rollout policy, the supervised (SL) policy and the reinforcement-learned (RL)
    policy.
    """
    tables = [_errors(recipe, run) for run in trained[recipe.name].runs]
    mean = partial(mean_over_seeds, most=LARGEST_SQUARED_ERROR)
    rows: list[dict[str, Any]] = [
        {"move": f"{move:.0f}"}
        | {name: mean([table[name].iloc[place] for table in tables]) for name in _LABELS}
        for place, move in enumerate(tables[0].index)
    ]
    means = {name: mean([table[name].mean() for table in tables]) for name in _LABELS}
    ahead = sum(row["value"].value < row["fast"].value for row in rows)
    curves = pd.concat(tables).groupby(level=0).mean()
    return Results(
        "value error by move number",
        {"move": Column("Move")} | {name: Column(label, ".2f") for name, label in _LABELS.items()},
        [*rows, {"move": "all"} | means],
        [
            f"The value network's error is below that of fast rollouts in {ahead} of {len(rows)} "
            "parts of the game. In the paper it is below throughout.",
            f"Its error is {means['value'].value:.2f} in all, and that of RL rollouts "
            f"{means['rl'].value:.2f}. In the paper it comes near theirs.",
        ],
        f"Figure 2b of the 2016 paper: (result - prediction)² on up to {recipe.report.positions:,} "
        "positions of held-out even games. A prediction by rollouts is the mean of "
        f"{recipe.report.rollouts}. Always predicting 0 gives 1. The 95% intervals are over seeds, "
        "on the same positions.",
        {"Figure 2b": line_plot(curves, "move", "squared error", _LABELS)},
    )


def mean_of_policy_rollouts(policy: Evaluator[Game], count: int, seed: int) -> Evaluator[Game]:
    """Return an evaluator whose value is the mean result of `count` rollouts from a position.

    In each rollout, both sides sample their moves from the policy network.
    """
    player, rng = PolicyPlayer(policy), stream(seed, "policy rollouts")

    def results(games: Sequence[Game]) -> list[float]:
        copies = [game.after([]) for game in games]
        play_out(copies, [lambda _: player] * len(copies), rng.spawn(len(copies)))
        pairs = zip(games, copies, strict=True)
        return [end.outcome() * (1 if end.to_move == start.to_move else -1) for start, end in pairs]

    def value(games: Sequence[Game], _: Seeds | None = None) -> NetOutput:
        return NetOutput(value=np.mean([results(games) for _ in range(count)], axis=0))

    return value


def _errors(recipe: Recipe, run: Run) -> pd.DataFrame:
    note(f"Rollouts with the models of {run.name}")
    models, options = Models(run.folder / OUT), (recipe.report.rollouts, run.settings["seed"])
    evaluators = {
        "uniform": mean_of_rollouts(RolloutPolicy.uniform(), *options),
        "fast": mean_of_rollouts(models.rollout, *options),
        "sl": mean_of_policy_rollouts(models.evaluator("sl-policy"), *options),
        "rl": mean_of_policy_rollouts(models.evaluator("rl-policy"), *options),
        "value": models.evaluator("value"),
    }
    with run.positions("test", recipe.komi) as positions:
        if not positions:
            raise KeimaError(f"No held-out game is even, at a komi near {recipe.komi:g}. Set komi.")
        return error_by_move(evaluators, positions, recipe.report.positions)
