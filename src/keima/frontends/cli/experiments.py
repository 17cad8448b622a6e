"""The commands `keima sweep`, `keima compare` and `keima experiment`."""

import tempfile
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keima.base.errors import KeimaError
from keima.base.files import digest
from keima.frontends.cli.options import MOST_GAMES, MOST_SECONDS, MOST_SEEDS, Champion, a_number
from keima.frontends.cli.pipeline import Games, Overrides, RecipeName
from keima.frontends.cli.tables import print_results

if TYPE_CHECKING:
    from keima.pipeline.experiments.pool import Pool

_CHALLENGE = 10  # a challenge of the champion has this many times the games of a pairing

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The sweep's folder.")]
Vary = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=A,B", help="The values of a setting to try; repeatable."),
]
Seeds = Annotated[
    int | None,
    typer.Option(
        min=1, max=MOST_SEEDS, help="The number of seeds to run for each arm. Default: 3."
    ),
]
Players = Annotated[
    list[str] | None,
    typer.Option(
        "--player",
        help="The player to rate with each run's models, such as policy; repeatable. "
        "Default: the run's search.",
    ),
]
PairingGames = Annotated[
    int, typer.Option(min=2, max=MOST_GAMES, help="Games between each pair of runs.")
]
SweepGames = Annotated[
    int | None,
    typer.Option(
        "--pairing-games",
        min=2,
        max=MOST_GAMES,
        help="Games between each pair of runs. Default: 10.",
    ),
]


class ExperimentName(StrEnum):
    networks = "networks"
    value_error = "value-error"
    variants = "variants"
    threads = "threads"
    architectures = "architectures"


def sweep(
    folder: Folder,
    recipe: RecipeName = None,
    vary: Vary = None,
    seeds: Seeds = None,
    games: Games = None,
    overrides: Overrides = None,
    until: Annotated[
        str | None, typer.Option(metavar="STAGE", help="The last stage to run. Default: report.")
    ] = None,
    players: Players = None,
    pairing_games: SweepGames = None,
    champion: Champion = None,
    forget: Annotated[
        bool, typer.Option("--forget", help="Ignore earlier commands' --vary. No run is deleted.")
    ] = False,
) -> None:
    """Train with every combination of some settings, and rate the results in one tournament.

    Each combination of the --vary values is called an arm, and is trained once for each seed. The
    folder remembers the options, so a later command resumes the sweep, and can add arms or seeds.
    """
    from keima.pipeline.experiments.comparison import with_players
    from keima.pipeline.experiments.grid import parse_grid, plan_runs
    from keima.pipeline.experiments.pool import Pool, check_players
    from keima.pipeline.experiments.sweep import MATCHES, Sweep, needed, save_and_log
    from keima.stages.table import stage_table

    held = Sweep(folder, recipe, overrides or ())
    asked = held.manifest
    asked.vary = parse_grid(vary or (), {} if forget else asked.vary)
    asked.seeds, asked.until = seeds or asked.seeds, until or asked.until
    asked.players = players or asked.players
    asked.pairing_games = check_even(pairing_games or asked.pairing_games)
    if fixed := {each.partition("=")[0].strip() for each in overrides or ()} & asked.vary.keys():
        raise KeimaError(f"{min(fixed)} varies in this sweep. Leave it out of --set.")
    planned = plan_runs(held.base, asked.vary, asked.seeds)
    for run in planned:
        stages = needed(run.recipe, asked.until)
        if champion:
            _check_trained(
                champion,
                {s.kind for s in stage_table(run.recipe) if s.training and s.name in stages},
            )
    check_players(asked.players, held.base.graph)
    with held.claimed(planned, games or ()):
        if arms := with_players(held.train(planned, asked.until), asked.players):
            options = (asked.pairing_games, folder / MATCHES, False, held.base.resources.cores)
            pool = Pool(arms, *options) if len(arms) > 1 else None
            title, failed = folder.resolve().name, bool(held.failed)
            print_results(save_and_log(folder, asked.id, title, arms, pool, failed), folder)
        held.raise_failures()
        _challenge(champion, pool, asked.pairing_games, folder / MATCHES)


def compare(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN...",
            help="A workspace, a DVC experiment of this workspace, or an MLflow run.",
        ),
    ],
    players: Players = None,
    pairing_games: PairingGames = 40,
    out: Annotated[
        Path | None, typer.Option(help="The folder for the results. Default: one in runs/compare.")
    ] = None,
    champion: Champion = None,
) -> None:
    """Rate the models of finished runs in one tournament, and list the settings that differ.

    Runs that differ only in their seeds are rated together, as one arm (one row of the results).
    Run the same command again to resume.
    """
    from keima.pipeline.experiments import comparison
    from keima.pipeline.experiments.pool import Pool, check_players
    from keima.pipeline.experiments.runs import find_run
    from keima.pipeline.experiments.sweep import MANIFEST, MATCHES

    if len(runs := list(dict.fromkeys(runs))) < 2:
        raise KeimaError("A comparison needs two runs or more.")
    folder, games = out or Path("runs", "compare", digest(sorted(runs))), check_even(pairing_games)
    is_ours = (folder / MATCHES).is_dir() and not (folder / MANIFEST).exists()
    if not is_ours and (folder.is_file() or any(folder.glob("*"))):
        raise KeimaError(f"{folder} already holds other files. Name a new folder.")
    check_players(players or [])
    with tempfile.TemporaryDirectory() as scratch:
        found = [find_run(text, Path(scratch)) for text in runs]
        arms = comparison.with_players(comparison.group_runs(found), players or ())
        (folder / MATCHES).mkdir(parents=True, exist_ok=True)
        pool = Pool(arms, games, folder / MATCHES) if len(arms) > 1 else None
        results = comparison.compare("comparison", arms, pool)
        results.save(folder)
        print_results(results, folder, with_differences=True)
        _challenge(champion, pool, games, folder / MATCHES)


def experiment(
    name: Annotated[ExperimentName, typer.Argument()],
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="The folder for the runs, which experiments can share."),
    ],
    recipe: Annotated[
        str | None,
        typer.Option(
            help="The recipe, which sets the budget. "
            "Default: quick, or zero-quick for architectures."
        ),
    ] = None,
    seeds: Annotated[
        int, typer.Option(min=1, max=MOST_SEEDS, help="The number of seeds to run for each arm.")
    ] = 3,
    games: Games = None,
    overrides: Overrides = None,
    seconds: Annotated[
        float,
        typer.Option(
            min=0.001,
            max=MOST_SECONDS,
            callback=a_number,
            help="The seconds for each move of a timed search.",
        ),
    ] = 0.1,
    pairing_games: PairingGames = 10,
) -> None:
    """Repeat an experiment from the AlphaGo papers, and show its results beside the paper's."""
    from keima.pipeline.experiments.catalogue import EXPERIMENTS
    from keima.pipeline.experiments.grid import with_seeds
    from keima.pipeline.experiments.paper import Budget
    from keima.pipeline.experiments.sweep import MANIFEST, MATCHES, Sweep
    from keima.stages.recipe import changed

    chosen, budget = EXPERIMENTS[name], Budget(seconds, check_even(pairing_games), folder / MATCHES)
    usual = "zero-quick" if chosen.graph == "zero" else "quick"
    held = Sweep(
        folder, recipe or (None if (folder / MANIFEST).exists() else usual), overrides or ()
    )
    if held.base.graph != chosen.graph:
        raise KeimaError(f"{name} needs a recipe such as {usual}. Name one, and a new folder.")
    arms = {arm: changed(held.base, changes) for arm, changes in chosen.arms(held.base).items()}
    with held.claimed(planned := with_seeds(arms, seeds), games or ()):
        trained = {arm.name: arm for arm in held.train(planned, chosen.until)}
        held.raise_failures()
        results = chosen.measure(held.base, trained, budget)
        results.save(folder / name)
    print_results(results, folder / name)


def check_even(games: int) -> int:
    if games % 2:
        raise KeimaError(
            f"Each opening is played with both colours. Make --pairing-games {games + 1}."
        )
    return games


def _check_trained(model: str, trainers: set[str]) -> None:
    from keima.pipeline.experiments.champion import trainer_of  # MLflow is slow to import

    if trainer_of(model) not in trainers:
        names = ", ".join(f"PROJECT-{each}" for each in sorted(trainers))
        raise KeimaError(f"This sweep trains no {model}. Name {names}.")


def _challenge(model: str | None, pool: "Pool | None", games: int, folder: Path) -> None:
    if model and not pool:
        raise KeimaError("With one arm there is no tournament to choose a champion. Add an arm.")
    if model and pool:
        from keima.pipeline.experiments.champion import challenge  # MLflow is slow to import

        print(challenge(model, pool, _CHALLENGE * games, folder))
