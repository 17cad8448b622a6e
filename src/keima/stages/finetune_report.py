"""The report stage of a fine-tuning run, which compares test metrics before and after training."""

import pandas as pd
import torch

from keima.arena.standings import Standings
from keima.data.ownership import OwnershipDataset
from keima.data.store import GameStore
from keima.models.model import Model
from keima.networks.accuracy import move_scores, outcome_scores
from keima.stages.job import Job, Metrics
from keima.stages.report.before_after import HEADINGS, before_and_after, table_rows
from keima.stages.report.health import EVERY_TRAINER, STAGE_CURVES, health_plots
from keima.stages.report.page import stage_metrics, write_page


def run(job: Job) -> Metrics:
    torch.set_num_threads(job.recipe.resources.core_count())
    size = job.store("ingest").size
    store = GameStore(job.inputs["ownership"] / f"{size}x{size}")
    folders = {"before": job.inputs.get("start"), "after": job.inputs["policy-value"]}
    networks = {name: Model(folder, size).evaluator for name, folder in folders.items() if folder}
    most, ends = (
        job.recipe.policy_value.test_positions,
        OwnershipDataset(store, job.work / "ends", "test"),
    )
    test = before_and_after(networks, move_scores, job.positions("ingest", "test"), most)
    test |= before_and_after(networks, outcome_scores, ends, most)

    curves = pd.read_csv(job.inputs["policy-value"] / "curves.csv", index_col=0)
    write_page(
        job,
        "finetune_report.html",
        standings=Standings.load(job.inputs["tournament"]),
        headings=HEADINGS,
        rows=table_rows(test),
        plots=health_plots(curves, "step", STAGE_CURVES["policy-value"] | EVERY_TRAINER),
    )
    return {"before_after": test, "elo": stage_metrics(job)["tournament"]["elo"]}
