"""The commands that start one player: keima play, gtp, analysis, uci and usi."""

import datetime
import os
import sys
from contextlib import closing
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.frontends.cli.options import PLAYER_HELP, Komi, Size

if TYPE_CHECKING:
    from keima.players.spec import PlayerSpec


class Colour(Enum):
    black = "black"
    white = "white"


class RulesName(Enum):
    chinese = "chinese"
    japanese = "japanese"
    aga = "aga"
    tromp_taylor = "tromp-taylor"
    new_zealand = "new-zealand"
    ing = "ing"


GoPlayer = Annotated[str, typer.Argument(help=PLAYER_HELP)]
UciPlayer = Annotated[
    str, typer.Argument(help="zero,from=DIR for a trained network, or uniform for no network.")
]
Rules = Annotated[RulesName, typer.Option(help="Japanese rules score territory; the others, area.")]


def play(
    player: GoPlayer = "alphago",
    size: Size = None,
    colour: Annotated[
        Colour | None,
        typer.Option(help="The colour that you play. Default: black, or yours in a resumed game."),
    ] = None,
    handicap: Annotated[int, typer.Option(min=0, max=9, help="Black's handicap stones.")] = 0,
    komi: Komi = None,
    rules: Rules = RulesName.chinese,
    out: Annotated[
        Path | None, typer.Option(help="The SGF file to write. Default: keima-DATE-TIME.sgf.")
    ] = None,
    level: Annotated[
        int | None, typer.Option(help="The opponent's strength, from 1 (beginner) to 8.")
    ] = None,
    resume: Annotated[
        Path | None, typer.Option(help="An SGF file to continue from. The file is not changed.")
    ] = None,
) -> None:
    """Play a game of Go against the computer, in the terminal."""
    from keima.frontends.cli.terminal_game import YOU, TerminalGame
    from keima.go import BLACK, WHITE
    from keima.go.game_file import load_game
    from keima.go.handicap import free_handicap
    from keima.go.match_state import MatchState

    out = out or Path(f"keima-{datetime.datetime.now():%Y%m%d-%H%M%S}.sgf")
    if out.exists():
        raise KeimaError(f"{out} exists already. Name a new file for --out.")
    if resume and (size or handicap or komi is not None):
        raise KeimaError(
            "A resumed game has its own --size, --handicap and --komi. Leave them out."
        )
    komi = komi if komi is not None else 0.5 if handicap else 7.5
    spec = on_all_cores(player if level is None else f"{player},level={level}")
    state, human = MatchState(size or spec.size or 9, komi, rules.value), BLACK
    if resume:
        state, record = load_game(resume, rules.value)
        human = {record.black: BLACK, record.white: WHITE}.get(YOU, state.to_move)
    human = {Colour.black: BLACK, Colour.white: WHITE, None: human}[colour]
    if handicap > 1:
        state = state.with_handicap(free_handicap(state.size, handicap))
    spec = spec.on_board(state.size)
    with closing(spec.bot()) as bot:
        bot.check_size(state.size)
        bot.prepare(state)
        spec.announce()
        TerminalGame(state, human, bot, spec.name, out).play()


def gtp(
    player: GoPlayer = "alphago",
    rules: Rules = RulesName.chinese,
    gtp_name: Annotated[
        str,
        typer.Option(help="The answer to `name`. Lizzie shows scores if it starts with KataGo."),
    ] = "Keima",
    gtp_version: Annotated[
        str | None, typer.Option(help="The answer to `version`. Leela Zero's GUIs require 0.17.")
    ] = None,
) -> None:
    """Run as a Go Text Protocol engine, for a GUI such as Sabaki, Lizzie or GoGui, or a server."""
    responses = _reserve_stdout()

    from keima.frontends.protocols.gtp.protocol import Connection, identity

    channel, known_at_once = Connection(responses), identity(gtp_name, gtp_version)
    channel.listen(sys.stdin.fileno(), known_at_once)

    from keima.frontends.protocols.gtp.commands import Commands

    commands = Commands(on_all_cores(player), channel, rules.value, known_at_once)
    with closing(commands):
        channel.serve(commands.table, commands.idle)


def analysis(
    player: GoPlayer = "alphago",
    model: Annotated[
        Path | None,
        typer.Option("-model", help="A Keima model's folder, or a file in it, to analyse with."),
    ] = None,
    config: Annotated[
        list[str] | None,
        typer.Option("-config", "-override-config", help="KataGo's settings, which are ignored."),
    ] = None,
    quit_without_waiting: Annotated[
        bool,
        typer.Option("-quit-without-waiting", help="Drop unanswered queries when the input ends."),
    ] = False,
) -> None:
    """Run as an engine for KataGo's JSON analysis protocol, for KaTrain or a game review site.

    The options with one dash are those that a GUI such as Ogatak gives to KataGo.
    """
    responses = _reserve_stdout()

    from keima.frontends.protocols.katago.server import AnalysisServer
    from keima.frontends.protocols.lines import read_lines
    from keima.networks.model_files import DESCRIPTION

    if model:
        folder = model if model.is_dir() else model.parent
        if model.is_dir() or (folder / DESCRIPTION).is_file():
            player = f"{player},from={folder}"
        else:
            note(f"{model} is not one of Keima's models, so it is ignored.")
    server = AnalysisServer(on_all_cores(player), responses)
    # Read a duplicate: a thread blocked in `sys.stdin` would hold a lock that Python needs to exit.
    lines = read_lines(os.fdopen(os.dup(sys.stdin.fileno()), "rb"))
    server.serve(lines, finishes=not quit_without_waiting)


def uci(player: UciPlayer = "uniform") -> None:
    """Play chess through the Universal Chess Interface, for a GUI."""
    _serve_uci("chess", player)


def usi(player: UciPlayer = "uniform") -> None:
    """Play shogi through the Universal Shogi Interface, for a GUI."""
    _serve_uci("shogi", player)


def _serve_uci(game: str, player: str) -> None:
    responses = _reserve_stdout()

    from keima.frontends.protocols.lines import read_lines
    from keima.frontends.protocols.uci import UciServer
    from keima.players.parsing import parse_player

    server = UciServer(game, parse_player(player), responses)
    server.serve(line.decode(errors="replace") for line in read_lines(sys.stdin.buffer))


def on_all_cores(player: str, size: int | None = None) -> "PlayerSpec":
    """Parse a player's description, such as `alphago,sims=100`.

    The player gets one search thread for each CPU core, unless the description sets `threads`.
    """
    from keima.base.settings import Resources
    from keima.players.parsing import parse_player

    return parse_player(player, Resources().core_count(), size)


def _reserve_stdout() -> TextIO:
    """Return a file that writes to the real standard output, for a protocol's responses.

    From then on, anything else that the process prints goes to standard error, so that it cannot
    corrupt the responses.
    """
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return responses
