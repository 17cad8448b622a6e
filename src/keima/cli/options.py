"""Options that several commands share."""

from enum import Enum
from typing import Annotated

import typer

PLAYER_HELP = "NAME[,KEY=VALUE]...: alphago, zero, policy, q, uct, random, gnugo or gtp:COMMAND."


class RulesName(Enum):
    chinese = "chinese"
    japanese = "japanese"
    aga = "aga"
    tromp_taylor = "tromp-taylor"


Player = Annotated[str, typer.Argument(help=PLAYER_HELP)]
RulesOption = Annotated[RulesName, typer.Option(help="Japanese counts territory; the rest, area.")]
Size = Annotated[int | None, typer.Option(min=5, max=19, help="Default: that of the models, or 9.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
