"""The report stage, which summarises the run on one page and returns its headline metrics."""

import pandas as pd
import torch
from markupsafe import Markup

from keima.arena.ratings import Estimate
from keima.arena.standings import Standings
from keima.data.positions import PositionDataset
from keima.data.report import read_report
from keima.go import Game
from keima.networks.evaluator import Evaluator
from keima.networks.rollout import RolloutPolicy
from keima.players.variants import Models
from keima.stages.job import Job, Metrics
from keima.stages.report.accounts import accuracy_by_frequent_accounts
from keima.stages.report.boards import captioned
from keima.stages.report.gains import stage_gains
from keima.stages.report.health import EVERY_TRAINER, STAGE_CURVES, add_band, health_plots, pace
from keima.stages.report.page import PAPER_ELO, stage_metrics, write_page
from keima.stages.report.plots import line_plot
from keima.stages.report.studies import error_by_move, heat_maps, mean_of_rollouts


def run(job: Job) -> Metrics:
    recipe = job.recipe
    torch.set_num_threads(recipe.resources.core_count())
    models = Models(job.inputs["sl-policy"].parent, resources=recipe.resources)
    metrics, standings = stage_metrics(job), Standings.load(job.inputs["tournament"])
    health = {
        stage: health_plots(_curves(job, stage), "step", curves | EVERY_TRAINER)
        for stage, curves in STAGE_CURVES.items()
        if stage in job.inputs
    }
    policy, test = models.evaluator("sl-policy"), job.positions("ingest", "test")
    write_page(
        job,
        "alphago_report.html",
        standings=standings,
        metrics=metrics,
        paper_elo=PAPER_ELO,
        gains=stage_gains(standings, metrics["rl-policy"]["top_move"]),
        health=health,
        errors=_value_error_plots(job, models),
        boards=captioned(heat_maps(policy, test)),
        by_accounts=accuracy_by_frequent_accounts(policy, test, read_report(job.inputs["ingest"])),
    )
    return {
        "sl_top1": metrics["sl-policy"]["test"]["top1"],
        "sl_top5": metrics["sl-policy"]["test"]["top5"],
        "rollout_top1": metrics["rollout-policy"]["test"]["top1"],
        "tree_top1": metrics["rollout-policy"]["test"]["tree_top1"],
        **_win_rate(metrics["rl-policy"]["sampling"]).figures("rl_win_rate"),
        **_win_rate(metrics["rl-policy"]["top_move"]).figures("rl_top_move_win_rate"),
        "value_train_mse": metrics["value"]["train"]["mse"],
        "value_test_mse": metrics["value"]["test"]["mse"],
        "elo": metrics["tournament"]["elo"],
    }


def _win_rate(match: Metrics) -> Estimate:
    return Estimate(match["win_rate"], match["low"], match["high"])


def _curves(job: Job, stage: str) -> pd.DataFrame:
    table, rl = pd.read_csv(job.inputs[stage] / "curves.csv", index_col=0), job.recipe.rl_policy
    steps = table.index.to_series()
    add_band(table, "win_rate_against_sl", rl.validation_games)
    add_band(table, "win_rate_against_pool", (steps - steps.shift(fill_value=0)) * rl.batch_size)
    if (time := job.provenance.times.get(stage)) and time.at_step:
        table["pace"] = pace(time)
    if stage == "rl-policy":  # it starts as a copy of its opponents
        table.loc[0, table.filter(like="win_rate_against").columns] = 0.5
    return table.sort_index()


def _value_error_plots(job: Job, models: Models) -> dict[str, Markup]:
    settings, seed = job.recipe.report, job.recipe.seed
    count = settings.rollouts
    evaluators: dict[str, Evaluator[Game]] = {
        "value network": models.evaluator("value"),
        f"mean of {count} fast rollouts": mean_of_rollouts(models.rollout, count, seed),
        f"mean of {count} uniform rollouts": mean_of_rollouts(RolloutPolicy.uniform(), count, seed),
    }
    held_out = {
        "Even games from the archives": PositionDataset(
            job.store("ingest"), job.work / "ingest", "test", job.recipe.komi
        ),
        "Self-play games": job.positions("value-games", "test"),
    }
    plots = {}
    for title, positions in held_out.items():
        if positions:
            errors = error_by_move(evaluators, positions, settings.positions)
            plots[title] = line_plot(errors, "move", "squared error", {n: n for n in evaluators})
    return plots
