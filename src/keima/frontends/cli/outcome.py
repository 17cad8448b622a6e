"""The summary of results that `keima run` prints when it has finished."""

from pathlib import Path

from keima.arena.standings import Standings
from keima.base.files import read_json
from keima.base.progress import warn
from keima.frontends.cli.tables import print_figures, print_standings, print_table
from keima.pipeline.workspace.scaffold import read_recipe
from keima.stages.baselines import warnings
from keima.stages.recipe import flatten
from keima.stages.table import OUT, PROMOTE, with_dependencies
from keima.stages.verdict import Verdict


def print_outcome(root: Path, last: str) -> None:
    """Print the results of the stage `last`, and of the stages that it depends on."""
    recipe = read_recipe(root)
    outputs = {name: root / OUT / name for name in with_dependencies(recipe, [last])}
    metrics = read_json(outputs[last] / "metrics.json")
    if "tournament" in outputs:
        print_standings(Standings.load(outputs["tournament"]))
    elif last != PROMOTE:
        print_figures(flatten(metrics), as_json=False)
    if last == "report" and recipe.graph == "finetune":
        from keima.stages.report.before_after import HEADINGS, table_rows

        rows = [[title, *cells] for title, cells in table_rows(metrics["before_after"]).items()]
        print_table(HEADINGS[:1], HEADINGS[1:], rows, fit=False)
    for problem in warnings(outputs):
        warn(problem)
    if PROMOTE in outputs and (verdict := Verdict.find(outputs[PROMOTE])):
        print(verdict.message)
    if last == "report":
        print(f"Report: {(outputs[last] / 'index.html').absolute()}")
    else:
        print(f"Output: {outputs[last].absolute()}")
