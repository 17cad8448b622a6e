"""keima run, init, stage and pull."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from keima.base.errors import KeimaError

Folder = Annotated[Path, typer.Argument(metavar="[DIR]", help="The workspace.")]
RecipeName = Annotated[
    str | None,
    typer.Option(help="smoke, quick (the default), cpu, gpu, paper, or a YAML file."),
]
Games = Annotated[
    list[Path] | None,
    typer.Option(help="An archive, SGF file or folder; repeatable. Default: the starter games."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable."),
]


def run(
    folder: Folder = Path(),
    recipe: RecipeName = None,
    games: Games = None,
    overrides: Overrides = None,
) -> None:
    """Make the workspace if needed, and run every stage that is out of date."""
    from keima.arena.standings import Standings
    from keima.cli.tables import print_standings
    from keima.stages import dvc, workspace
    from keima.stages.table import OUT

    workspace.prepare(folder, recipe, games or (), overrides or ())
    if status := dvc.reproduce(folder):
        raise typer.Exit(status)
    print_standings(Standings.load(folder / OUT / "tournament"))
    print(f"Report: {(folder / OUT / 'report' / 'index.html').absolute()}")


def init(
    folder: Folder = Path(),
    recipe: RecipeName = None,
    games: Games = None,
    overrides: Overrides = None,
) -> None:
    """Make or update a workspace, and run nothing."""
    from keima.stages import workspace

    name = workspace.prepare(folder, recipe, games or (), overrides or ()).name
    print(f"{folder.absolute()} holds the recipe {name!r}. `keima run` or `dvc repro` runs it.")


def stage(
    name: Annotated[str, typer.Argument(help="A stage of dvc.yaml.")],
    folder: Annotated[Path, typer.Option("--workspace", help="The workspace.")] = Path(),
    shard: Annotated[
        str | None,
        typer.Option(metavar="I/N", help="Play only share I of N; a plain run then merges them."),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="resources.KEY=VALUE", help="For this run alone."),
    ] = None,
    code: Annotated[
        str | None, typer.Option(hidden=True, help="The digest that the installed code must have.")
    ] = None,
    heartbeat: Annotated[
        Path | None, typer.Option(hidden=True, help="Stop when this file stops changing.")
    ] = None,
) -> None:
    """Run one stage. This is what DVC and Kubeflow call."""
    from keima.cluster.heartbeat import stop_without
    from keima.stages import dvc, torchrun, workspace
    from keima.stages.code import Sources
    from keima.stages.runner import run_stage
    from keima.stages.table import find_stage, stage_table

    recipe = workspace.read_recipe(folder, overrides or ())
    if recipe.results() != workspace.read_recipe(folder).results():
        raise KeimaError("A stage takes --set only for resources. Set others by `keima init`.")
    if code and code != Sources().digest(stage_table(recipe)):
        raise KeimaError("The run's images hold different code. Build both from one commit.")
    if name == dvc.CODE_STAGE:
        workspace.list_code(folder)
        return
    devices, chosen = recipe.resources.devices, find_stage(recipe, name)
    if devices > 1 and chosen.network and not (shard or torchrun.is_under_torchrun()):
        torchrun.check_batch(recipe, chosen, devices)
        torchrun.become_torchrun(recipe, sys.argv[1:])
    if heartbeat:
        stop_without(heartbeat)
    run_stage(folder, recipe, name, _parse_shard(shard) if shard else None)


def pull(
    run: Annotated[str, typer.Argument(help="The name or id of its parent run in MLflow.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The workspace to make.")],
    remote: Annotated[
        str | None, typer.Option(help="The DVC remote, if it has another address from here.")
    ] = None,
) -> None:
    """Fetch the workspace of a Kubeflow run: its recipe, games, models and report."""
    from keima.cluster.results import pull_workspace

    pull_workspace(run, folder, remote)
    print(f"{folder.absolute()} holds the run {run}.")


def _parse_shard(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d+)/(\d+)", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise KeimaError(f"Cannot read the shard {text!r}. Write 1/4, 2/4, 3/4 or 4/4, say.")
    return int(parts[1]) - 1, int(parts[2])
