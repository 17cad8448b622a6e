"""The commands `keima match` and `keima tournament`."""

import json
import sys
from dataclasses import replace
from enum import Enum
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keima.base.errors import KeimaError
from keima.frontends.cli.options import (
    MOST_GAMES,
    MOST_SECONDS,
    PLAYER_HELP,
    AsJson,
    Champion,
    Komi,
    Size,
    Workers,
    a_number,
)

if TYPE_CHECKING:
    from keima.arena.match import Match
    from keima.arena.standings import Standings

_KOMI = 7.5
_GAMES, _SPRT_GAMES = 20, 2000


class GameName(Enum):
    go = "go"
    chess = "chess"
    shogi = "shogi"


_PLAYER_HELP = (
    f"{PLAYER_HELP} For chess and shogi: zero, uniform, random, stockfish, fairy-stockfish, "
    "uci:COMMAND or usi:COMMAND."
)
Player = Annotated[str, typer.Argument(help=_PLAYER_HELP)]


def tournament(
    players: Annotated[list[str], typer.Argument(help=f"{_PLAYER_HELP} The last is rated 0.")],
    size: Size = None,
    games: Annotated[
        int | None,
        typer.Option(
            min=2,
            max=MOST_GAMES,
            help="Games per pairing. Each opening is played with both colours. "
            f"Default: {_GAMES}, or with --sprt at most {_SPRT_GAMES:,}.",
        ),
    ] = None,
    komi: Komi = None,
    handicap: Annotated[
        int, typer.Option(min=0, help="Handicap stones that the first player gives the second.")
    ] = 0,
    seed: Annotated[
        int, typer.Option(min=0, help="The random seed for the openings and the players.")
    ] = 0,
    opening_moves: Annotated[
        int, typer.Option(min=0, max=1000, help="The number of random moves that start each game.")
    ] = 4,
    clock: Annotated[
        float | None,
        typer.Option(
            min=1,
            max=MOST_SECONDS,
            callback=a_number,
            help="The seconds that each side has for the whole game.",
        ),
    ] = None,
    patience: Annotated[
        float,
        typer.Option(
            min=0.1,
            max=MOST_SECONDS,
            callback=a_number,
            help="Timeout in seconds for an external engine's answer.",
        ),
    ] = 300,
    scorer: Annotated[
        str | None,
        typer.Option(help="An external engine to score the games, so dead stones need no capture."),
    ] = None,
    workers: Workers = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder for the games. Default: one in runs/arena.")
    ] = None,
    as_json: AsJson = False,
    game: Annotated[
        GameName | None, typer.Option(help="The game to play. Default: the players' own game.")
    ] = None,
    champion: Champion = None,
    sprt: Annotated[
        bool,
        typer.Option(
            "--sprt", help="Stop as soon as it is clear whether the first player is stronger."
        ),
    ] = False,
    margin: Annotated[
        float,
        typer.Option(
            min=1, max=800, callback=a_number, help="The lead in Elo that --sprt is to detect."
        ),
    ] = 50,
) -> None:
    """Play a match between every two players, and give each player an Elo rating.

    Run the same command again to resume an interrupted tournament.
    """
    if komi is None:
        komi = 0.5 if handicap else _KOMI
    conditions = {"komi": komi, "seed": seed, "opening_moves": opening_moves, "clock": clock}
    conditions |= {"size": size, "patience": patience, "handicap": handicap}
    planned = plan_match(players, game, conditions, scorer)
    if sprt and (len(players) > 2 or champion):
        raise KeimaError("--sprt is for a match of two players, with no --champion. Leave it out.")
    games = games or (_SPRT_GAMES if sprt else _GAMES)
    if not champion:
        _play(planned, games, workers, out, as_json, margin if sprt else None)
        return

    from keima.pipeline.experiments.champion import Contest  # MLflow is slow to import

    (contest := Contest(champion, planned.specs)).check_entered()
    outcome = contest.settle(_play(planned, games, workers, out, as_json))
    print(outcome, file=sys.stderr if as_json else sys.stdout)


def match(first: Player, second: Player, **options: Any) -> None:
    """Play a match between two players. Run it again to resume."""
    tournament([first, second], **options)


# Typer reads a command's options from its signature, and `match` has those of `tournament`.
match.__signature__ = Signature(  # type: ignore[attr-defined]
    [*signature(match).parameters.values()][:2] + [*signature(tournament).parameters.values()][1:]
)


def plan_match(
    players: list[str], named: GameName | None, conditions: dict[str, Any], scorer: str | None
) -> "Match":
    from keima.arena.match import Match, with_distinct_names
    from keima.arena.referee import Conditions
    from keima.base.settings import checked
    from keima.games import find_game
    from keima.go.handicap import most_fixed_stones
    from keima.players.parsing import parse_player

    if len(players) < 2:
        raise KeimaError("A tournament needs two players or more.")
    specs = with_distinct_names([parse_player(player) for player in players])
    # The default game comes from the player that supports the fewest games.
    narrowest = min(specs, key=lambda spec: (len(spec.games), not spec.command))
    game = named.value if named else narrowest.games[0]
    for spec in specs:
        spec.check_game(game)
    if (handicap := conditions["handicap"]) and (game != "go" or scorer):
        raise KeimaError("--handicap is for games of Go with no --scorer. Leave it out.")
    if fixed := find_game(game).size:
        if scorer or conditions["size"] not in (None, fixed) or conditions["komi"] != _KOMI:
            raise KeimaError(f"--size, --komi and --scorer are for Go. Leave them out for {game}.")
        return Match(
            specs, checked(Conditions, conditions | {"game": game, "size": fixed, "komi": 0})
        )
    size = conditions["size"] or next(filter(None, (spec.size for spec in specs)), 9)
    most = most_fixed_stones(size)
    if handicap and not 2 <= handicap <= most:
        room = f"2 to {most} stones" if most else "none"
        raise KeimaError(f"A handicap of {handicap} does not fit {size}x{size}. It takes {room}.")
    specs = [spec.on_board(size) for spec in specs]
    scorer_spec = parse_player(scorer) if scorer else None
    return Match(specs, checked(Conditions, conditions | {"size": size}), scorer_spec)


def _play(
    planned: "Match",
    games: int,
    workers: int | None,
    out: Path | None,
    as_json: bool,
    margin: float | None = None,
) -> "Standings":
    from keima.arena.match import differences
    from keima.arena.ratings import win_rate
    from keima.arena.sprt import Sprt
    from keima.base.files import digest
    from keima.base.progress import note
    from keima.frontends.cli.tables import print_standings
    from keima.games import find_game
    from keima.pipeline.tracking.runs import log_match
    from keima.pipeline.workspace.code import Sources

    if games % 2 and not planned.conditions.handicap:
        raise KeimaError(f"Each opening is played with both colours. Make --games {games + 1}.")
    planned = replace(planned, code=digest(Sources().module_listing(type(planned).__module__)))
    specs = planned.specs
    planned.check_players()
    key = digest(planned.identity())
    folder = planned.claim(out or Path("runs", "arena", key))
    for spec in specs:
        spec.announce()
    for line in differences(specs):
        note(line)
    workers = workers or planned.most_workers()
    test = Sprt(specs[0].name, margin) if margin else None
    standings, played = planned.run(games, folder, workers, test.is_decided if test else None)
    records = [game.record for game in played]

    forfeits = [
        f"Game {number}: {game.reason}." for number, game in enumerate(played) if game.reason
    ]
    rows = {row.player: row for row in standings.rows}
    rate = win_rate(rows[specs[0].name].points, rows[specs[0].name].games)
    figures = (
        {"win_rate": rate.value, "low": rate.low, "high": rate.high} if len(specs) == 2 else {}
    )
    if test:
        games, figures["log_likelihood_ratio"] = len(played), test.log_likelihood_ratio(records)
    if as_json:
        summary = figures | standings.model_dump() | {"forfeits": forfeits, "folder": str(folder)}
        summary |= {"sprt": test.verdict(records)} if test else {}
        print(json.dumps(summary, indent=2))
    else:
        print_standings(standings)
        if figures:
            interval = f"95% interval: {rate.low:.1%} to {rate.high:.1%}"
            print(f"{specs[0].name} scored {rate.value:.1%} ({interval}).")
        if test:
            print(test.verdict(records))
        print(*forfeits, f"Games: {folder / find_game(standings.game).file_type}", sep="\n")
    settings: dict[str, Any] = {f"player.{n}": spec.name for n, spec in enumerate(specs, 1)}
    settings |= planned.conditions.model_dump() | {"games": games}
    figures |= standings.ratings({f"elo.{n}": spec.name for n, spec in enumerate(specs, 1)})
    log_match(" v ".join(e.name for e in specs), f"{key}-{games}", settings, figures, folder)
    return standings
