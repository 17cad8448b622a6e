"""Options that several commands share."""

from typing import Annotated

import typer

PLAYER_HELP = "NAME[,KEY=VALUE]...: alphago, zero, policy, q, uct, random, gnugo or gtp:COMMAND."

ModelName = Annotated[
    str,
    typer.Argument(
        help="A folder such as out/sl-policy, `shipped`, or an address such as models:/NAME@ALIAS."
    ),
]
Size = Annotated[
    int | None,
    typer.Option(min=5, max=19, help="The board size. Default: that of the models, or 9."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Champion = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="Move this registered model's `champion` alias, if a challenger is clearly stronger.",
    ),
]
