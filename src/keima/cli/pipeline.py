"""keima run, init and stage."""

import re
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
) -> None:
    """Run one stage. This is what DVC calls."""
    from keima.stages import dvc
    from keima.stages.code import Sources
    from keima.stages.runner import run_stage
    from keima.stages.table import stage_table
    from keima.stages.workspace import read_recipe

    recipe = read_recipe(folder)
    if name == dvc.CODE_STAGE:
        watched = Sources(folder / dvc.SOURCES / "keima", folder / dvc.SOURCES / "native")
        watched.write_listings(stage_table(recipe), folder / dvc.LISTINGS)
    else:
        run_stage(folder, recipe, name, _parse_shard(shard) if shard else None)


def _parse_shard(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d+)/(\d+)", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise KeimaError(f"Cannot read the shard {text!r}. Write 1/4, 2/4, 3/4 or 4/4, say.")
    return int(parts[1]) - 1, int(parts[2])
