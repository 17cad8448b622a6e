"""keima match and tournament."""

import json
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keima.base.errors import KeimaError
from keima.cli.options import PLAYER_HELP, AsJson, Size

if TYPE_CHECKING:
    from keima.arena.match import Match
    from keima.arena.standings import Standings

_KOMI = 7.5


class GameName(Enum):
    go = "go"
    chess = "chess"
    shogi = "shogi"


_PLAYER_HELP = (
    f"{PLAYER_HELP} For chess and shogi: zero, uniform, random, stockfish, fairy-stockfish, "
    "uci:COMMAND or usi:COMMAND."
)
Player = Annotated[str, typer.Argument(help=_PLAYER_HELP)]
Game = Annotated[GameName | None, typer.Option(help="Default: the one that the players play.")]
Games = Annotated[
    int, typer.Option(min=2, help="For each pairing: each opening with both colours.")
]
Komi = Annotated[float, typer.Option(min=-361, max=361)]
Seed = Annotated[int, typer.Option(min=0, help="Of the openings and the players.")]
OpeningMoves = Annotated[int, typer.Option(min=0, help="Seeded moves that start each game.")]
ClockSeconds = Annotated[
    float | None, typer.Option("--clock", min=1, help="Seconds for each side's whole game.")
]
Patience = Annotated[
    float, typer.Option(min=0.1, help="Seconds after which an external engine counts as hung.")
]
Scorer = Annotated[
    str | None,
    typer.Option(help="An external engine that scores the games, so that dead stones may stay."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Games at once. Default: as fit the cores.")
]
Out = Annotated[Path | None, typer.Option(help="For the games. Default: a folder in runs/arena.")]


def match(
    first: Player,
    second: Player,
    size: Size = None,
    games: Games = 20,
    komi: Komi = _KOMI,
    seed: Seed = 0,
    opening_moves: OpeningMoves = 4,
    clock: ClockSeconds = None,
    patience: Patience = 300,
    scorer: Scorer = None,
    workers: Workers = None,
    out: Out = None,
    as_json: AsJson = False,
    game: Game = None,
) -> None:
    """Play two players against each other. The same command resumes."""
    conditions = {"komi": komi, "seed": seed, "opening_moves": opening_moves, "clock": clock}
    conditions |= {"size": size, "patience": patience}
    _play(_describe([first, second], game, conditions, scorer), games, workers, out, as_json)


def tournament(
    players: Annotated[list[str], typer.Argument(help=f"{_PLAYER_HELP} The last is the anchor.")],
    size: Size = None,
    games: Games = 20,
    komi: Komi = _KOMI,
    seed: Seed = 0,
    opening_moves: OpeningMoves = 4,
    clock: ClockSeconds = None,
    patience: Patience = 300,
    scorer: Scorer = None,
    workers: Workers = None,
    out: Out = None,
    as_json: AsJson = False,
    game: Game = None,
) -> None:
    """Play everyone against everyone, and rate them in one pool. The same command resumes."""
    conditions = {"komi": komi, "seed": seed, "opening_moves": opening_moves, "clock": clock}
    conditions |= {"size": size, "patience": patience}
    _play(_describe(players, game, conditions, scorer), games, workers, out, as_json)


def _describe(
    players: list[str], named: GameName | None, conditions: dict[str, Any], scorer: str | None
) -> "Match":
    from keima.arena.match import Match, with_distinct_names
    from keima.arena.referee import Conditions
    from keima.base.settings import checked
    from keima.engine.parsing import parse_player
    from keima.games import find_game

    if len(players) < 2:
        raise KeimaError("A tournament needs two players or more.")
    specs = with_distinct_names([parse_player(player) for player in players])
    choosiest = min(specs, key=lambda spec: (len(spec.games), not spec.command))
    game = named.value if named else choosiest.games[0]
    for spec in specs:
        spec.check_game(game)
    if fixed := find_game(game).size:
        if scorer or conditions["size"] not in (None, fixed) or conditions["komi"] != _KOMI:
            raise KeimaError(f"--size, --komi and --scorer are for Go. Leave them out for {game}.")
        own = {"game": game, "size": fixed, "komi": 0}
        return Match(specs, checked(Conditions, conditions | own))
    size = conditions["size"] or next(filter(None, (spec.size for spec in specs)), 9)
    specs = [spec.on_board(size) for spec in specs]
    counter = parse_player(scorer) if scorer else None
    return Match(specs, checked(Conditions, conditions | {"size": size}), counter)


def _play(
    planned: "Match", games: int, workers: int | None, out: Path | None, as_json: bool
) -> None:
    from keima.base.files import digest
    from keima.base.settings import Resources
    from keima.cli.tables import print_standings
    from keima.games import find_game
    from keima.tracking.runs import log_match
    from keima.workspace.code import Sources

    if games % 2:
        raise KeimaError(f"Each opening is played with both colours. Make --games {games + 1}.")
    planned = replace(planned, code=digest(Sources().module_listing(type(planned).__module__)))
    specs = planned.specs
    key = digest(planned.identity())
    folder = out or Path("runs", "arena", key)
    threads = max(spec.settings.threads for spec in specs)
    standings, played = planned.run(
        games, folder, workers or max(Resources().core_count() // threads, 1)
    )

    forfeits = [
        f"Game {number}: {game.reason}." for number, game in enumerate(played) if game.reason
    ]
    figures = _match_figures(standings, specs[0].name) if len(specs) == 2 else {}
    if as_json:
        whole = figures | standings.model_dump() | {"forfeits": forfeits, "folder": str(folder)}
        print(json.dumps(whole, indent=2))
    else:
        print_standings(standings)
        if figures:
            rate = "{win_rate:.1%} (95% interval: {low:.1%} to {high:.1%})".format(**figures)
            print(f"{specs[0].name} scored {rate}.")
        print(*forfeits, f"Games: {folder / find_game(standings.game).file_type}", sep="\n")
    settings: dict[str, Any] = {f"player.{n}": spec.name for n, spec in enumerate(specs, 1)}
    settings |= planned.conditions.model_dump() | {"games": games}
    elo = {row.player: row.elo for row in standings.rows}
    figures |= {f"elo.{n}": elo[spec.name] for n, spec in enumerate(specs, 1)}
    log_match(" v ".join(e.name for e in specs), f"{key}-{games}", settings, figures, folder)


def _match_figures(standings: "Standings", player: str) -> dict[str, float]:
    from keima.arena.ratings import win_rate

    (row,) = (row for row in standings.rows if row.player == player)
    rate = win_rate(row.points, row.games)
    return {"win_rate": rate.value, "low": rate.low, "high": rate.high}
