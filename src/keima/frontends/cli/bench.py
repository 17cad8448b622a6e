"""The command `keima bench`."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from keima.base.errors import KeimaError
from keima.frontends.cli.options import MOST_SECONDS, AsJson, a_number
from keima.frontends.cli.pipeline import Overrides


def bench(
    games: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="19x19 games to encode; repeatable. Default: synthetic."),
    ] = None,
    rollout: Annotated[
        Path | None, typer.Option(help="A rollout model. Default: the pretrained 19x19 one.")
    ] = None,
    seconds: Annotated[
        float,
        typer.Option(
            min=0.01,
            max=MOST_SECONDS,
            callback=a_number,
            help="The seconds to spend on each measurement.",
        ),
    ] = 3.0,
    as_json: AsJson = False,
    check: Annotated[
        bool, typer.Option("--check", help="Test and time every stage on a device.")
    ] = False,
    device: Annotated[
        str | None, typer.Option(help="For --check: cpu, cuda or mps. Default: a GPU if any.")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(help="For --check: the recipe to use. Default: gpu, or quick on a CPU."),
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Time feature encoding and rollouts on one core, or test that a device can train.

    With --check, the command runs a short version of each stage of the pipeline on a CPU or GPU,
    checks the results, and prints the speed of each stage.
    """
    if check and (games or rollout):
        raise KeimaError("--check makes its own games and models. Leave out --games and --rollout.")
    if check:
        _check_device(device, recipe, overrides or [], seconds, as_json)
        return
    if device or recipe or overrides:
        raise KeimaError("--device, --recipe and --set are for the check. Add --check.")

    from keima.data.ingest import open_games
    from keima.data.positions import PositionDataset
    from keima.frontends.cli.tables import print_figures
    from keima.networks.rollout import RolloutPolicy
    from keima.pipeline.diagnostics import synthetic, timings

    policy = RolloutPolicy.load(rollout) if rollout else synthetic.shipped_rollouts(19)
    with tempfile.TemporaryDirectory() as archive:
        if not games:
            synthetic.write_archive(19, 200, Path(archive))
        with open_games(games or [Path(archive)], 19) as (store, scratch):
            if store.size != 19:
                raise KeimaError(f"These games are {store.size}x{store.size}. Name 19x19 games.")
            positions = PositionDataset(store, scratch / "cache")
            figures = {"planes_per_second": timings.planes_per_second(positions, seconds)}
    for size in (19, 9):
        rate, length = timings.rollouts_per_second(policy, size, seconds)
        figures |= {f"rollouts_per_second_{size}": rate, f"mean_rollout_length_{size}": length}
    print_figures(figures, as_json)


def _check_device(
    device: str | None, name: str | None, overrides: list[str], seconds: float, as_json: bool
) -> None:
    from keima.frontends.cli.tables import print_table, raise_problems, report_checks
    from keima.networks.hardware import Hardware, game_workers
    from keima.pipeline.diagnostics.device_check import DeviceCheck
    from keima.pipeline.diagnostics.paces import paces
    from keima.stages.recipe import load_recipe

    overrides = [*overrides, f"resources.device={device}"] if device else overrides
    kind = Hardware.choose(load_recipe(name or "quick", overrides).resources).device.type
    recipe = load_recipe(name or ("gpu" if kind == "cuda" else "quick"), overrides)
    with tempfile.TemporaryDirectory() as scratch:
        check = DeviceCheck(recipe, Path(scratch))
        checks = list(check.run())
        if not as_json:
            report_checks(checks)
        found = paces(check, seconds) if checks[-1].state != "problem" else []
    precision = str(check.hardware.dtype).removeprefix("torch.")
    cores = game_workers(recipe.resources)
    if as_json:
        content = {"recipe": recipe.name, "device": kind, "precision": precision, "cores": cores}
        rows = {"checks": list(map(asdict, checks)), "paces": list(map(asdict, found))}
        print(json.dumps(content | rows, indent=2))
        raise_problems(checks)
        return
    print_table(
        ["Stage"],
        ["Positions a second", "Bare network", "Ratio"],
        [
            (p.stage, f"{p.positions:,.0f}", f"{p.bare:,.0f}", f"{p.positions / p.bare:.2f}")
            for p in found
        ],
    )
    print(f"The networks of `{recipe.name}`, on {kind} in {precision}, with {cores} cores.")
