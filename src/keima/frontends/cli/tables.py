"""Printing the commands' results on standard output, mostly as tables."""

import json
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from keima.base.errors import KeimaError, printable

if TYPE_CHECKING:
    from keima.arena.standings import Standings
    from keima.pipeline.diagnostics.checks import Check
    from keima.stages.report.results import Results

_MOST_CATEGORIES = 30


def print_table(
    labels: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]], fit: bool = True
) -> None:
    """Print a table of `rows`.

    `labels` are the headings of the first columns, which are left-aligned, and `numbers` are the
    headings of the rest, which are right-aligned. With `fit`, cells are wrapped so that the table
    fits the terminal. Without it, every row stays on one line.
    """
    table = Table(
        *(Column(heading, overflow="fold") for heading in labels),
        *(Column(heading, justify="right", no_wrap=True) for heading in numbers),
        box=box.SIMPLE_HEAD,
    )
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    if not (fit and console.is_terminal):
        console.width = 200 if fit else 10_000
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


def print_results(results: "Results", folder: Path, with_differences: bool = False) -> None:
    from keima.stages.report.results import PAGE, TABLE

    cells = [list(map(printable, row)) for row in results.cells()]
    if with_differences and results.differences:
        rows = [[key, *map(printable, values)] for key, values in results.differences.items()]
        print_table(["Setting", *(row[0] for row in cells)], [], rows)
    headings = [column.heading for column in results.columns.values()]
    print_table(headings[:1], headings[1:], cells, fit=False)
    print(*map(printable, results.statements), textwrap.fill(results.method, 100), sep="\n")
    print(f"Results: {(folder / PAGE).absolute()} and {TABLE}")


def report_checks(checks: Sequence["Check"], advice: str = "") -> None:
    """Print a line for each check, and raise `KeimaError` if any found a problem."""
    width = max((len(check.name) for check in checks), default=0)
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
    width = max(map(len, figures), default=0)
    for name, figure in figures.items():
        print(f"{name:<{width}}  {_number(figure)}")


def print_breakdowns(
    figures: Mapping[str, float],
    breakdowns: Mapping[str, Sequence[tuple[str, Mapping[str, float]]]],
    as_json: bool,
) -> None:
    """Print the overall metrics in `figures`, and then one table for each of the `breakdowns`.

    `breakdowns` maps a property by which the positions were grouped, such as `rank`, to the rows of
    its table. A row is a pair of one value of that property and the metrics of its positions.
    """
    if as_json:
        tables = {
            f"by_{name}": [{name: category, **own} for category, own in rows]
            for name, rows in breakdowns.items()
        }
        print_figures({**figures, **tables}, as_json)
        return
    print_figures(figures, as_json)
    for name, rows in breakdowns.items():
        columns = [column for column in figures if any(column in own for _, own in rows)]
        cells = [
            [printable(category), *(_number(own[c]) if c in own else "" for c in columns)]
            for category, own in rows[:_MOST_CATEGORIES]
        ]
        print_table([name], columns, cells, fit=False)
        if len(rows) > len(cells):
            print(f"There are {len(rows) - len(cells):,} more, which --json lists.")


def _number(figure: float) -> str:
    return format(figure, ".4f" if isinstance(figure, float) and abs(figure) < 10 else ",.0f")
