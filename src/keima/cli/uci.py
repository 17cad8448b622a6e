"""keima uci and usi."""

import os
import sys
from typing import Annotated

import typer

from keima.cli.answers import reserve_output

Player = Annotated[
    str, typer.Argument(help="zero,from=DIR for a trained network, or uniform for none.")
]


def uci(player: Player = "uniform") -> None:
    """Play chess through the Universal Chess Interface, for a GUI."""
    _serve("chess", player)


def usi(player: Player = "uniform") -> None:
    """Play shogi through the Universal Shogi Interface, for a GUI."""
    _serve("shogi", player)


def _serve(game: str, player: str) -> None:
    answers = reserve_output()

    from keima.engine.parsing import parse_player
    from keima.protocols.uci.session import Session

    session = Session(game, parse_player(player), answers)
    with os.fdopen(sys.stdin.fileno(), encoding="utf-8", errors="replace") as lines:
        session.serve(lines)
