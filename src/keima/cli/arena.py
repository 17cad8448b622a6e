"""keima match and tournament."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keima.base.errors import KeimaError
from keima.cli.options import PLAYER_HELP, Player, Size

if TYPE_CHECKING:
    from keima.arena.standings import Standings

Games = Annotated[
    int, typer.Option(min=2, help="For each pairing: each opening with both colours.")
]
Komi = Annotated[float, typer.Option(min=-361, max=361)]
Seed = Annotated[int, typer.Option(min=0, help="Of the openings and the players.")]
OpeningMoves = Annotated[int, typer.Option(min=0, help="Seeded stones that start each game.")]
ClockSeconds = Annotated[
    float | None, typer.Option("--clock", min=1, help="Seconds for each side's whole game.")
]
Patience = Annotated[
    float, typer.Option(min=0.1, help="Seconds after which an outside engine counts as hung.")
]
Scorer = Annotated[
    str | None, typer.Option(help="An outside engine that counts, so that dead stones may stay.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Games at once. Default: as fit the cores.")
]
Out = Annotated[Path | None, typer.Option(help="For the games. Default: a folder in runs/arena.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def match(
    first: Player,
    second: Player,
    size: Size = None,
    games: Games = 20,
    komi: Komi = 7.5,
    seed: Seed = 0,
    opening_moves: OpeningMoves = 4,
    clock: ClockSeconds = None,
    patience: Patience = 300,
    scorer: Scorer = None,
    workers: Workers = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Play two players against each other. The same command resumes."""
    conditions = {"komi": komi, "seed": seed, "opening_moves": opening_moves, "clock": clock}
    _hold(
        [first, second],
        size,
        conditions | {"patience": patience},
        scorer,
        games,
        workers,
        out,
        as_json,
    )


def tournament(
    players: Annotated[list[str], typer.Argument(help=f"{PLAYER_HELP} The last is the anchor.")],
    size: Size = None,
    games: Games = 20,
    komi: Komi = 7.5,
    seed: Seed = 0,
    opening_moves: OpeningMoves = 4,
    clock: ClockSeconds = None,
    patience: Patience = 300,
    scorer: Scorer = None,
    workers: Workers = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Play everyone against everyone, and rate them in one pool. The same command resumes."""
    conditions = {"komi": komi, "seed": seed, "opening_moves": opening_moves, "clock": clock}
    _hold(players, size, conditions | {"patience": patience}, scorer, games, workers, out, as_json)


def _hold(
    players: list[str],
    size: int | None,
    conditions: dict[str, Any],
    scorer: str | None,
    games: int,
    workers: int | None,
    out: Path | None,
    as_json: bool,
) -> None:
    from keima.arena.event import Event, with_distinct_names
    from keima.arena.referee import Conditions
    from keima.base.files import digest
    from keima.base.settings import Resources, checked
    from keima.cli.tables import print_standings
    from keima.engine.entrants import parse_player

    if len(players) < 2:
        raise KeimaError("A tournament needs two players or more.")
    if games % 2:
        raise KeimaError(f"Each opening is played with both colours. Make --games {games + 1}.")
    entrants = with_distinct_names([parse_player(player) for player in players])
    size = size or next(filter(None, (entrant.size for entrant in entrants)), 9)
    entrants = [entrant.on_board(size) for entrant in entrants]
    counter = parse_player(scorer) if scorer else None
    event = Event(entrants, checked(Conditions, conditions | {"size": size}), counter)
    key = digest(event.identity())
    folder = out or Path("runs", "arena", key)
    threads = max(entrant.settings.threads for entrant in entrants)
    standings, played = event.hold(
        games, folder, workers or max(Resources().core_count() // threads, 1)
    )

    forfeits = [
        f"Game {number}: {game.reason}." for number, game in enumerate(played) if game.reason
    ]
    figures = _match_figures(standings, entrants[0].name) if len(entrants) == 2 else {}
    if as_json:
        whole = figures | standings.model_dump() | {"forfeits": forfeits, "folder": str(folder)}
        print(json.dumps(whole, indent=2))
    else:
        print_standings(standings)
        if figures:
            rate = "{win_rate:.1%} (95% interval: {low:.1%} to {high:.1%})".format(**figures)
            print(f"{entrants[0].name} scored {rate}.")
        print(*forfeits, f"Games: {folder / 'sgf'}", sep="\n")
    settings: dict[str, Any] = {
        f"player.{n}": entrant.name for n, entrant in enumerate(entrants, 1)
    }
    settings |= event.conditions.model_dump() | {"games": games}
    elo = {row.player: row.elo for row in standings.rows}
    figures |= {f"elo.{n}": elo[entrant.name] for n, entrant in enumerate(entrants, 1)}
    _log(" v ".join(e.name for e in entrants), f"{key}-{games}", settings, figures, folder)


def _log(
    name: str, key: str, settings: dict[str, Any], figures: dict[str, float], folder: Path
) -> None:
    """A match or tournament is one run, however often its command is repeated."""
    import shutil
    import tempfile
    import time

    from keima.base.progress import note
    from keima.stages.outbox import Address, Letter
    from keima.stages.runs import as_params
    from keima.stages.tracking import deliver

    letter = Letter(
        to=Address(tag="keima.event", key=key, name=name),
        milliseconds=round(time.time() * 1000),
        params=as_params(settings),
        metrics=figures,
        status="FINISHED",
    )
    with tempfile.TemporaryDirectory() as files:
        for file in folder.glob("*.json"):
            shutil.copy(file, files)
        try:
            deliver(letter, Path(files))
        except KeimaError as error:
            note(f"warning: {error} The same command logs the result later.", style="yellow")


def _match_figures(standings: "Standings", player: str) -> dict[str, float]:
    from keima.arena.ratings import win_rate

    (row,) = (row for row in standings.rows if row.player == player)
    rate = win_rate(row.points, row.games)
    return {"win_rate": rate.value, "low": rate.low, "high": rate.high}
