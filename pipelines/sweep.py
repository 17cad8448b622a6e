"""The KFP graph of a sweep, whose first task starts a KFP run for each of the sweep's runs.

One workflow could not hold them all. As runs of their own, they can also be compared in KFP's UI,
and one that fails does not stop the others.
"""

from typing import Any

from pydantic import BaseModel

from keima.kubeflow.components import tasks
from keima.kubeflow.pipelines.frame import Placer, constant_input, framed
from keima.kubeflow.pipelines.training import check_graph_size
from keima.pipeline.cluster.credentials import S3_SECRET
from keima.pipeline.cluster.kfp_api import Version
from keima.pipeline.cluster.plan import check_batches
from keima.pipeline.cluster.submission import Parameters
from keima.pipeline.experiments.grid import Grid, PlannedRun, plan_runs
from keima.stages.recipe import Recipe


class SweepPlan(BaseModel, frozen=True):
    """The options of a sweep."""

    grid: Grid
    seeds: int
    pairing_games: int
    parallel: int
    """The most runs that may be going at once."""

    def runs(self, recipe: Recipe) -> list[PlannedRun]:
        return plan_runs(recipe, self.grid, self.seeds)


def sweep_pipeline(recipe: Recipe, plan: SweepPlan, defaults: Parameters, backend: Version) -> Any:
    """Return the KFP pipeline for a sweep of a recipe."""
    for run in plan.runs(recipe):
        check_graph_size(run.recipe)
        check_batches(run.recipe)
    texts = {
        "recipe": constant_input(recipe.model_dump_json(), "recipe"),
        "sweep": constant_input(plan.model_dump_json(), "list of values"),
    }

    def add_tasks(placer: Placer) -> None:
        runs = placer.place(
            tasks.arms(**texts, **vars(placer.parameters)), "arms", secret=S3_SECRET
        )
        tries = placer.parameters.earlier_tries
        compare = tasks.compare(earlier_tries=tries, games=plan.pairing_games).after(runs)
        placer.place(compare, "tournament", recipe.cluster.tournament)

    return framed("keima-sweep", add_tasks, recipe.cluster, defaults, backend)
