"""Progress and notes, on standard error."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from keima.base.errors import printable

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_are_fleeting = ContextVar("bars are fleeting", default=False)
_SECONDS_BETWEEN_LINES = 20


def is_main_process() -> bool:
    """Under torchrun, only the first rank speaks, tracks and publishes."""
    return os.environ.get("RANK", "0") == "0"


def note(text: str, style: str | None = None) -> None:
    if is_main_process():
        _console.print(printable(text), style=style)


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. A log file gets a line now and then in its place."""
    if not (_console.is_terminal and is_main_process()):
        yield _Lines(label, total, done).advance
        return
    columns = (
        bars.TextColumn("  {task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with bars.Progress(
        *columns, console=_console, speed_estimate_period=600, transient=_are_fleeting.get()
    ) as bar:
        task = bar.add_task(label, total=total, completed=done)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def fleeting_bars() -> Iterator[None]:
    """For a loop with many: each leaves the terminal when it is full."""
    token = _are_fleeting.set(True)
    try:
        yield
    finally:
        _are_fleeting.reset(token)


class _Lines:
    def __init__(self, label: str, total: int, done: int) -> None:
        self._label, self._total = label, total
        self._first = self._done = done
        self._started = self._shown = time.monotonic()

    def advance(self, amount: int) -> None:
        self._done += amount
        now = time.monotonic()
        if amount and now - self._shown >= _SECONDS_BETWEEN_LINES:
            self._shown = now
            pace = (now - self._started) / (self._done - self._first)
            left = timedelta(seconds=round(pace * (self._total - self._done)))
            note(f"  {self._label}: {self._done / self._total:.0%}, {left} left")
