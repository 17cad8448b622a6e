"""Results, on standard output."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from keima.base.errors import KeimaError, printable

if TYPE_CHECKING:
    from keima.arena.standings import Standings
    from keima.diagnostics.checks import Check


def print_table(
    labels: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    """The headings are those of the left-aligned columns, and then of the right-aligned ones."""
    table = Table(
        *(Column(heading, overflow="fold") for heading in labels),
        *(Column(heading, justify="right", no_wrap=True) for heading in numbers),
        box=box.SIMPLE_HEAD,
    )
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def print_standings(standings: "Standings") -> None:
    from keima.arena.standings import DESCRIPTIONS

    rows = [
        (
            row.player,
            DESCRIPTIONS.get(row.player, ""),
            row.budget,
            f"{row.elo:.0f}",
            f"{row.low:.0f} to {row.high:.0f}",
            f"{row.points:g}/{row.games}",
        )
        for row in standings.rows
    ]
    print_table(("Player", ""), ("Budget", "Elo", "95% interval", "Points"), rows)
    print(standings.conditions())


def report_checks(checks: Sequence["Check"], advice: str = "") -> None:
    """Print a line for each, and raise if any found a problem."""
    width = max(len(check.name) for check in checks)
    for check in checks:
        print(f"{check.state:<7}  {check.name:<{width}}  {printable(check.text)}", flush=True)
    raise_problems(checks, advice)


def raise_problems(checks: Sequence["Check"], advice: str = "") -> None:
    if failed := [check.name for check in checks if check.state == "problem"]:
        raise KeimaError(f"These checks failed: {', '.join(failed)}.{advice}")


def print_figures(figures: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures, indent=2))
        return
    width = max(map(len, figures))
    for name, figure in figures.items():
        is_small = isinstance(figure, float) and abs(figure) < 10
        print(f"{name:<{width}}  {figure:{'.4f' if is_small else ',.0f'}}")
