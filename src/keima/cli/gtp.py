"""keima gtp."""

import sys
from typing import Annotated

import typer

from keima.cli.answers import reserve_output
from keima.cli.options import Player, RulesName, RulesOption


def gtp(
    player: Player = "alphago",
    rules: RulesOption = RulesName.chinese,
    gtp_version: Annotated[
        str | None, typer.Option(help="The answer to `version`. Lizzie wants 0.17.")
    ] = None,
) -> None:
    """Play through the Go Text Protocol, for Sabaki, Lizzie, GoGui or a server."""
    answers = reserve_output()

    from contextlib import closing
    from importlib.metadata import version

    from keima.base.settings import Resources
    from keima.engine.parsing import parse_player
    from keima.protocols.gtp.commands import Commands
    from keima.protocols.gtp.protocol import Channel

    channel = Channel(answers)
    channel.listen(sys.stdin.fileno())
    spec = parse_player(player, Resources().core_count())
    answer = gtp_version or version("keima")
    with closing(Commands(spec, channel, rules.value, answer)) as commands:
        channel.serve(commands.table, commands.idle)
