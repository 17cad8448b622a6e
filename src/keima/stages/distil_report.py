"""report: a run that learnt from a teacher, on one page, and its headline figures."""

import pandas as pd
import yaml

from keima.arena.standings import Standings
from keima.base.files import read_json
from keima.stages.baselines import warnings
from keima.stages.job import Job, Metrics
from keima.stages.report.distil import render


def run(job: Job) -> Metrics:
    metrics = {stage: read_json(folder / "metrics.json") for stage, folder in job.inputs.items()}
    page = render(
        name=job.recipe.name,
        standings=Standings.load(job.inputs["tournament"]),
        metrics=metrics,
        curves=pd.read_csv(job.inputs["policy-value"] / "curves.csv", index_col=0),
        settings=yaml.safe_dump(job.recipe.results(), sort_keys=False),
        provenance=job.provenance,
        warnings=warnings(job.inputs),
    )
    (job.out / "index.html").write_text(page, encoding="utf-8")
    network = metrics["policy-value"]
    return {
        "top1": network["test"]["top1"],
        "teacher_agreement": network["teacher"]["agreement"],
        "teacher_score_error": network["teacher"]["score_error"],
        "elo": metrics["tournament"]["elo"],
    }
