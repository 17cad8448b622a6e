"""Options that several commands share."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from keima.data.settings import Filters

PLAYER_HELP = "NAME[,KEY=VALUE]...: alphago, zero, policy, q, uct, random, gnugo or gtp:COMMAND."
MOST_GAMES = 100_000
"""The most games of one pairing. A match draws all its openings before it starts."""
MOST_SEEDS, MOST_SECONDS = 1_000, 1_000_000


def a_number(value: float | None) -> float | None:
    """Refuse `nan` as an option's value. Typer's check of a range lets it through."""
    if value is not None and math.isnan(value):
        raise typer.BadParameter("nan is not a number.")
    return value


ModelName = Annotated[
    str,
    typer.Argument(
        help="A folder such as out/sl-policy, `shipped`, or an address such as models:/NAME@ALIAS."
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(min=1, max=1024, help="Parallel games. Default: as many as fit the cores."),
]
Komi = Annotated[
    float | None,
    typer.Option(
        min=-361, max=361, callback=a_number, help="The komi. Default: 7.5, or 0.5 with a handicap."
    ),
]
Size = Annotated[
    int | None,
    typer.Option(min=5, max=19, help="The board size. Default: that of the models, or 9."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
GameFilters = Annotated[
    list[str] | None,
    typer.Option(
        "--filter",
        metavar="KEY=VALUE",
        help="A filter, such as least_rank=6d or most_games_per_account=50; repeatable.",
    ),
]
Champion = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="Move this registered model's `champion` alias, if a challenger is clearly stronger.",
    ),
]


def parse_filters(texts: list[str] | None) -> "Filters":
    """Parse the `KEY=VALUE` texts of the `--filter` options into settings that select games."""
    from keima.stages.recipe import resolve_recipe

    return resolve_recipe({}, [f"ingest.filters.{text}" for text in texts or ()]).ingest.filters
