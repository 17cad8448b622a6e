"""The result of a comparison or an experiment: a table, what it means, and plots."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup

from keima.arena.ratings import Estimate
from keima.base.files import atomic_write
from keima.report.templates import TEMPLATES

TABLE, PAGE = "results.csv", "index.html"


class Column(NamedTuple):
    heading: str
    format: str = ""
    """Of a number, as `format` takes it, or `time` for seconds."""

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
class Findings:
    title: str
    columns: Mapping[str, Column]
    """By their names in the rows and in the CSV file. The first names the row."""
    rows: Sequence[Mapping[str, Any]]
    statements: Sequence[str]
    method: str
    plots: Mapping[str, Markup] = field(default_factory=dict)
    differences: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each setting that differs, its value in each row."""

    def cells(self) -> list[list[str]]:
        return [
            [each.show(row.get(name)) for name, each in self.columns.items()] for row in self.rows
        ]

    def numbers(self) -> list[dict[str, Any]]:
        """The rows, with an interval as two more entries. One of no width is left out."""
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
        with (
            atomic_write(folder / TABLE) as draft,
            draft.open("w", newline="", encoding="utf-8") as file,
        ):
            table = csv.DictWriter(file, names)
            table.writeheader()
            table.writerows({name: _as_text(cell) for name, cell in row.items()} for row in rows)
        page = TEMPLATES.get_template("findings.html").render(name=self.title, findings=self)
        with atomic_write(folder / PAGE) as draft:
            draft.write_text(page, encoding="utf-8")


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@")) else cell
