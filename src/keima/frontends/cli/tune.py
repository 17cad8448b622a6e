"""The command `keima tune`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keima.base.errors import KeimaError
from keima.frontends.cli.arena import Player, plan_match
from keima.frontends.cli.options import MOST_GAMES, AsJson, Size, Workers

if TYPE_CHECKING:
    from keima.arena.match import Match


def tune(
    player: Player,
    ranges: Annotated[
        list[str], typer.Argument(help="A range KEY=LOW..HIGH for each setting to tune.")
    ],
    against: Annotated[
        str | None, typer.Option(help="The opponent. Default: the untuned player.")
    ] = None,
    games: Annotated[
        int, typer.Option(min=48, max=MOST_GAMES, help="Games to tune on, in rounds of 48.")
    ] = 960,
    confirm: Annotated[
        int,
        typer.Option(
            min=2, max=MOST_GAMES, help="Games to test the tuned settings on, with new openings."
        ),
    ] = 200,
    size: Size = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="The random seed.")] = 0,
    workers: Workers = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder for the games. Default: one in runs/tuning.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Tune a player's search settings by playing matches with different values of them.

    Run the same command again to resume.
    """
    from keima.arena.tuning import GAMES_PER_TRIAL, POPULATION, Range, Tuning
    from keima.base.files import digest, exclusive
    from keima.base.progress import fleeting_bars, note
    from keima.pipeline.tracking.runs import log_match
    from keima.pipeline.workspace.code import Sources

    parsed, opponent = list(map(Range.parse, ranges)), against or player
    if len({each.key for each in parsed}) < len(parsed):
        raise KeimaError("A key has two ranges. Give each one.")
    if confirm % 2:
        raise KeimaError(f"Each opening is played with both colours. Make --confirm {confirm + 1}.")
    code = digest(Sources().module_listing("keima.arena.match"))

    def plan(trial: str) -> "Match":
        conditions = {"size": size, "seed": seed, "komi": 7.5, "handicap": 0}
        return replace(plan_match([trial, opponent], None, conditions, None), code=code)

    if (untuned := plan(player)).specs[0].command or not untuned.specs[0].budget(False):
        raise KeimaError(f"{player} has no search of Keima's to tune. Name alphago, zero or uct.")
    key = digest([untuned.identity(), ranges])
    folder, workers = out or Path("runs", "tuning", key), workers or untuned.most_workers()
    tuning = Tuning(player, parsed, plan, folder, workers)
    for end in (0, 1):  # check both ends of the ranges before any game is played
        plan(tuning.text(tuning.values([end] * len(parsed)))).check_players()
    for spec in untuned.specs:
        spec.announce()

    folder.mkdir(parents=True, exist_ok=True)
    curve, count = [], games // (POPULATION * GAMES_PER_TRIAL)
    with exclusive(folder / "lock", f"Another command is tuning in {folder}.", 0), fleeting_bars():
        for values, score in tuning.generations(count, seed):
            curve.append(values | {"trials_win_rate": score})
            note(f"round {len(curve)} of {count}: trials scored {score:.0%}; {tuning.text(values)}")
        rate = tuning.confirm(values, confirm)

    if as_json:
        summary = {"player": tuning.text(values), "settings": values, "folder": str(folder)}
        print(json.dumps(summary | rate.figures("win_rate"), indent=2))
    else:
        print(tuning.text(values))
        print(
            f"On fresh openings it scored {rate.value:.1%} of {confirm} games "
            f"against {opponent} (95% interval: {rate.low:.1%} to {rate.high:.1%})."
        )
    settings = {"player": player, "against": opponent, "ranges": " ".join(ranges), "games": games}
    settings |= untuned.conditions.model_dump()
    name, figures = f"tune {player}", rate.figures("win_rate")
    log_match(name, f"{key}-{games}-{confirm}", settings, figures, folder, curve)
