"""The commands that start one player: keima play, review, gtp, uci and usi."""

import datetime
import math
import os
import sys
from contextlib import closing
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from keima.base.errors import KeimaError
from keima.cli.options import PLAYER_HELP, Size

if TYPE_CHECKING:
    from keima.engine.spec import PlayerSpec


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
    str, typer.Argument(help="zero,from=DIR for a trained network, or uniform for none.")
]
Rules = Annotated[RulesName, typer.Option(help="Japanese rules score territory; the others, area.")]


def play(
    player: GoPlayer = "alphago",
    size: Size = None,
    colour: Annotated[Colour, typer.Option(help="The colour that you play.")] = Colour.black,
    handicap: Annotated[int, typer.Option(min=0, max=9, help="Black's handicap stones.")] = 0,
    komi: Annotated[
        float | None, typer.Option(min=-361, max=361, help="Default: 7.5, or 0.5 with a handicap.")
    ] = None,
    rules: Rules = RulesName.chinese,
    out: Annotated[
        Path | None, typer.Option(help="The SGF file to write. Default: keima-DATE-TIME.sgf.")
    ] = None,
) -> None:
    """Play a game in the terminal."""
    from keima.cli.terminal_game import TerminalGame
    from keima.go import BLACK, WHITE
    from keima.go.handicap import free_handicap
    from keima.go.match_state import MatchState

    out = out or Path(f"keima-{datetime.datetime.now():%Y%m%d-%H%M%S}.sgf")
    if out.exists():
        raise KeimaError(f"{out} exists already. Name a new file for --out.")
    komi = komi if komi is not None else 0.5 if handicap else 7.5
    if math.isnan(komi):
        raise KeimaError("The komi must be a number.")
    spec = _on_all_cores(player)
    state = MatchState(size or spec.size or 9, komi, rules.value)
    if handicap > 1:
        state = state.with_handicap(free_handicap(state.size, handicap))
    with closing(spec.on_board(state.size).start()) as bot:
        bot.check_size(state.size)
        TerminalGame(state, BLACK if colour is Colour.black else WHITE, bot, spec.name, out).play()


def review(
    game: Annotated[Path, typer.Argument(help="An SGF file. Its main line is reviewed.")],
    player: Annotated[
        str, typer.Option(help="The player that analyses the game, with its search budget.")
    ] = "alphago,sims=400",
    mistakes: Annotated[int, typer.Option(min=0, help="The most mistakes to show.")] = 6,
    rules: Annotated[
        RulesName, typer.Option(help="Used if the file names no rules.")
    ] = RulesName.chinese,
    out: Annotated[Path | None, typer.Option(help="Default: GAME.html, beside the game.")] = None,
) -> None:
    """Write a page with a game's win-rate graph and its largest mistakes."""
    from keima.base.files import atomic_write
    from keima.engine.go_bot import GoBot
    from keima.go.game_file import load_game
    from keima.report.review import render_review, review_game

    state, record = load_game(game, rules.value)
    out = out or game.with_suffix(".html")
    if out.suffix not in (".html", ".htm") or out == game:
        raise KeimaError(f"A review is a web page. Name a .html file for --out, not {out}.")
    if not state.moves:
        raise KeimaError(f"{game} has no move to review.")
    spec = _on_all_cores(player, state.size)
    with closing(spec.start()) as bot:
        if not isinstance(bot, GoBot) or bot.settings.sims == 0:
            raise KeimaError("Only a player that searches can review. Name alphago, zero or uct.")
        bot.check_size(state.size)
        analyses = review_game(bot, state)
    with atomic_write(out) as draft:
        draft.write_text(render_review(record, analyses, mistakes, spec.name), encoding="utf-8")
    print(f"Review: {out.absolute()}")


def gtp(
    player: GoPlayer = "alphago",
    rules: Rules = RulesName.chinese,
    gtp_version: Annotated[
        str | None, typer.Option(help="The answer to `version`. Lizzie requires 0.17.")
    ] = None,
) -> None:
    """Play through the Go Text Protocol, for Sabaki, Lizzie, GoGui or a server."""
    responses = _reserve_stdout()

    from keima.protocols.gtp.protocol import Channel, identity

    channel = Channel(responses)
    channel.listen(sys.stdin.fileno(), identity(gtp_version))

    from keima.protocols.gtp.commands import Commands

    commands = Commands(_on_all_cores(player), channel, rules.value, gtp_version)
    with closing(commands):
        channel.serve(commands.table, commands.idle)


def uci(player: UciPlayer = "uniform") -> None:
    """Play chess through the Universal Chess Interface, for a GUI."""
    _serve_uci("chess", player)


def usi(player: UciPlayer = "uniform") -> None:
    """Play shogi through the Universal Shogi Interface, for a GUI."""
    _serve_uci("shogi", player)


def _serve_uci(game: str, player: str) -> None:
    responses = _reserve_stdout()

    from keima.engine.parsing import parse_player
    from keima.protocols.lines import read_lines
    from keima.protocols.uci import UciServer

    server = UciServer(game, parse_player(player), responses)
    server.serve(line.decode(errors="replace") for line in read_lines(sys.stdin.buffer))


def _on_all_cores(player: str, size: int | None = None) -> "PlayerSpec":
    """Parse a player. Unless it sets `threads`, it gets one for each core."""
    from keima.base.settings import Resources
    from keima.engine.parsing import parse_player

    return parse_player(player, Resources().core_count(), size)


def _reserve_stdout() -> TextIO:
    """Return standard output for a protocol's own use, and send other prints to standard error."""
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return responses
