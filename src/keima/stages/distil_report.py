"""The report stage of a distillation run, which writes a summary page and the headline metrics."""

import pandas as pd

from keima.arena.standings import Standings
from keima.stages.job import Job, Metrics
from keima.stages.report.health import EVERY_TRAINER, STAGE_CURVES, health_plots
from keima.stages.report.page import stage_metrics, write_page


def run(job: Job) -> Metrics:
    metrics, standings = stage_metrics(job), Standings.load(job.inputs["tournament"])
    network, labels = metrics["policy-value"], metrics["labels"]
    curves = pd.read_csv(job.inputs["policy-value"] / "curves.csv", index_col=0)
    plots = health_plots(curves, "step", STAGE_CURVES["policy-value"] | EVERY_TRAINER)
    write_page(
        job, "distil_report.html", standings=standings, labels=labels, network=network, plots=plots
    )
    return {
        "top1": network["test"]["top1"],
        "teacher_agreement": network["teacher"]["agreement"],
        "teacher_score_error": network["teacher"]["score_error"],
        "elo": metrics["tournament"]["elo"],
    }
