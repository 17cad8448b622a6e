"""keima play."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from keima.base.errors import KeimaError
from keima.cli.options import Player, RulesName, RulesOption, Size


class Colour(Enum):
    black = "black"
    white = "white"


def play(
    player: Player = "alphago",
    size: Size = None,
    colour: Annotated[Colour, typer.Option(help="Yours.")] = Colour.black,
    handicap: Annotated[int, typer.Option(min=0, max=9, help="Black's stones.")] = 0,
    komi: Annotated[
        float | None, typer.Option(min=-361, max=361, help="Default: 7.5, or 0.5 with a handicap.")
    ] = None,
    rules: RulesOption = RulesName.chinese,
    out: Annotated[
        Path | None, typer.Option(help="The SGF file. Default: named by the time.")
    ] = None,
) -> None:
    """Play a game in the terminal."""
    import datetime
    import math
    from contextlib import closing

    from keima.base.settings import Resources
    from keima.cli.terminal_game import TerminalGame
    from keima.engine.parsing import parse_player
    from keima.go import BLACK, WHITE
    from keima.go.handicap import free_handicap
    from keima.go.match_state import MatchState

    out = out or Path(f"keima-{datetime.datetime.now():%Y%m%d-%H%M%S}.sgf")
    if out.exists():
        raise KeimaError(f"{out} exists already. Name a new file for --out.")
    komi = komi if komi is not None else 0.5 if handicap else 7.5
    if math.isnan(komi):
        raise KeimaError("The komi must be a number.")
    spec = parse_player(player, Resources().core_count())
    state = MatchState(size or spec.size or 9, komi, rules.value)
    if handicap > 1:
        state = state.with_handicap(free_handicap(state.size, handicap))
    with closing(spec.on_board(state.size).start()) as rival:
        rival.check_size(state.size)
        TerminalGame(
            state, BLACK if colour is Colour.black else WHITE, rival, spec.name, out
        ).play()
