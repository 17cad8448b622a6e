"""keima gtp."""

import os
import sys
from typing import Annotated

import typer

from keima.cli.options import Player, RulesName, RulesOption


def gtp(
    player: Player = "alphago",
    rules: RulesOption = RulesName.chinese,
    gtp_version: Annotated[
        str | None, typer.Option(help="The answer to `version`. Lizzie wants 0.17.")
    ] = None,
) -> None:
    """Play through the Go Text Protocol, for Sabaki, Lizzie, GoGui or a server."""
    # From here on, whatever a library prints goes to standard error.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    from contextlib import closing
    from importlib.metadata import version

    from keima.base.settings import Resources
    from keima.cli.gtp.commands import Commands
    from keima.cli.gtp.protocol import Channel
    from keima.engine.entrants import parse_player

    channel = Channel(answers)
    channel.listen(sys.stdin.fileno())
    entrant = parse_player(player, Resources().core_count())
    answer = gtp_version or version("keima")
    with closing(Commands(entrant, channel, rules.value, answer)) as commands:
        channel.serve(commands.table, commands.idle)
