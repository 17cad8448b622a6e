"""The results of a comparison or an experiment: a table, conclusions and plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup

from keima.arena.ratings import Estimate
from keima.base.files import spreadsheet_cell, write_text
from keima.stages.report.templates import TEMPLATES

TABLE, PAGE = "results.csv", "index.html"


class Column(NamedTuple):
    heading: str
    format: str = ""
    """The format specification of the column's numbers, or `time` for a duration in seconds."""

    def show(self, cell: Any) -> str:
        if isinstance(cell, Estimate):
            value, low, high = map(self.show, (cell.value, cell.low, cell.high))
            return value if cell.low == cell.high else f"{value} ({low} to {high})"
        if cell is None:
            return ""
        if self.format == "time":
            return str(timedelta(seconds=round(cell)))
        return format(cell, self.format)


@dataclass(frozen=True)
class Results:
    """The results of a comparison or an experiment, which can be saved as CSV and HTML."""

    title: str
    columns: Mapping[str, Column]
    """The table's columns, keyed by their names in `rows` and in the CSV file.

    The first column says what each row is about.
    """
    rows: Sequence[Mapping[str, Any]]
    statements: Sequence[str]
    method: str
    plots: Mapping[str, Markup] = field(default_factory=dict)
    differences: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The settings that differ between the rows, as {setting: [its value in each row]}."""

    def cells(self) -> list[list[str]]:
        return [
            [each.show(row.get(name)) for name, each in self.columns.items()] for row in self.rows
        ]

    def numbers(self) -> list[dict[str, Any]]:
        """Return the rows with plain values in place of each `Estimate`.

        An estimate in the column NAME becomes the entries NAME, NAME_low and NAME_high. The last
        two are left out if its interval has zero width.
        """
        rows: list[dict[str, Any]] = [{} for _ in self.rows]
        for name in self.columns:
            for flat, row in zip(rows, self.rows, strict=True):
                if not isinstance(cell := row.get(name), Estimate):
                    flat[name] = cell
                else:
                    flat |= cell.figures(name) if cell.low < cell.high else {name: cell.value}
        return rows

    def save(self, folder: Path) -> None:
        rows = self.numbers()
        parts = (f"{name}{part}" for name in self.columns for part in ("", "_low", "_high"))
        names = [name for name in parts if any(name in row for row in rows)]
        safe = [{name: spreadsheet_cell(cell) for name, cell in row.items()} for row in rows]
        table = pd.DataFrame(safe, columns=names, dtype=object)
        write_text(folder / TABLE, table.to_csv(index=False))
        page = TEMPLATES.get_template("report/results.html").render(name=self.title, results=self)
        write_text(folder / PAGE, page)
