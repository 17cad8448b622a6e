"""keima uci and usi."""

import os
import sys
from typing import Annotated

import typer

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
    # From here on, whatever a library prints goes to standard error.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    from keima.cli.uci.session import Session
    from keima.engine.entrants import parse_player

    session = Session(game, parse_player(player), answers)
    with os.fdopen(sys.stdin.fileno(), encoding="utf-8", errors="replace") as lines:
        session.serve(lines)
