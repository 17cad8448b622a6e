"""Tables of results, on standard output."""

import json
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from tabulate import tabulate

from keima.base.errors import KeimaError, printable

if TYPE_CHECKING:
    from keima.arena.standings import Standings
    from keima.pipeline.diagnostics.checks import Check
    from keima.stages.report.findings import Findings


def print_table(
    labels: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    """Print a table with left-aligned columns headed `labels`, then right-aligned `numbers`."""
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


def print_findings(findings: "Findings", folder: Path, with_differences: bool = False) -> None:
    from keima.stages.report.findings import PAGE, TABLE

    cells = [list(map(printable, row)) for row in findings.cells()]
    if with_differences and findings.differences:
        rows = [[key, *map(printable, values)] for key, values in findings.differences.items()]
        print_table(["Setting", *(row[0] for row in cells)], [], rows)
    headings = [column.heading for column in findings.columns.values()]
    sides = ["left"] + ["right"] * (len(headings) - 1)
    print(tabulate(cells, headings, disable_numparse=True, colalign=sides))
    print("", *map(printable, findings.statements), textwrap.fill(findings.method, 100), sep="\n")
    print(f"Results: {(folder / PAGE).absolute()} and {TABLE}")


def report_checks(checks: Sequence["Check"], advice: str = "") -> None:
    """Print a line for each check, and raise `KeimaError` if any found a problem."""
    _print_columns([(f"{c.state:<7}", c.name, printable(c.text)) for c in checks])
    raise_problems(checks, advice)


def raise_problems(checks: Sequence["Check"], advice: str = "") -> None:
    if failed := [check.name for check in checks if check.state == "problem"]:
        raise KeimaError(f"These checks failed: {', '.join(failed)}.{advice}")


def print_figures(figures: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures, indent=2))
        return
    _print_columns(
        (name, format(figure, ".4f" if isinstance(figure, float) and abs(figure) < 10 else ",.0f"))
        for name, figure in figures.items()
    )


def _print_columns(rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns with no heading, one line to a row however long it is."""
    table = tabulate(rows, tablefmt="plain", disable_numparse=True, preserve_whitespace=True)
    print(table, flush=True)
