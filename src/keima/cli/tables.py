"""Results, on standard output."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:
    from keima.arena.standings import Standings


def print_standings(standings: "Standings") -> None:
    from keima.arena.standings import DESCRIPTIONS

    numbers = ("Budget", "Elo", "95% interval", "Points")
    table = Table(
        Column("Player", overflow="fold"),
        "",
        *(Column(n, justify="right") for n in numbers),
        box=box.SIMPLE_HEAD,
    )
    for row in standings.rows:
        table.add_row(
            row.player,
            DESCRIPTIONS.get(row.player, ""),
            row.budget,
            f"{row.elo:.0f}",
            f"{row.low:.0f} to {row.high:.0f}",
            f"{row.points:g}/{row.games}",
        )
    Console(markup=False, highlight=False, emoji=False).print(table)
    print(standings.conditions())


def print_figures(figures: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures, indent=2))
        return
    width = max(map(len, figures))
    for name, figure in figures.items():
        is_small = isinstance(figure, float) and abs(figure) < 10
        print(f"{name:<{width}}  {figure:{'.4f' if is_small else ',.0f'}}")
