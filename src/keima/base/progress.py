"""Progress bars and log lines, on standard error."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from rich import progress as bars
from rich.console import Console

from keima.base.errors import printable

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_are_fleeting = ContextVar("bars are fleeting", default=False)
_SECONDS_BETWEEN_LINES = 20


@dataclass
class Counter:
    """The progress of a loop."""

    label: str
    total: int
    done: int
    pace: float | None = None
    """How fast `done` has grown, per second, since this process started or resumed the loop."""

    @property
    def seconds_left(self) -> float | None:
        return (self.total - self.done) / self.pace if self.pace else None


Observer = Callable[[tuple[Counter, ...]], None]
"""A callback that is called whenever a loop starts, advances or ends.

It gets the Counter of each loop that is running, with the outermost loop first.
"""

_counters: ContextVar[tuple[Counter, ...]] = ContextVar("counters", default=())
_observer: ContextVar[Observer] = ContextVar("observer", default=lambda counters: None)


def is_main_process() -> bool:
    """Return whether this process is the only one, or rank 0 of distributed training.

    Under torchrun, only rank 0 prints log lines, records metrics and publishes outputs.
    """
    return os.environ.get("RANK", "0") == "0"


def note(text: str, style: str | None = None) -> None:
    """Print a log line on standard error, from the main process only."""
    if is_main_process():
        _console.print(printable(text), style=style)


@cache
def note_once(text: str) -> None:
    """Print a log line, unless this process has already printed it by this function."""
    note(text)


def warn(text: str) -> None:
    """Print a warning on standard error, from the main process only."""
    note(f"warning: {text}", style="yellow")


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a progress bar by a given amount.

    Without a terminal, a log line is printed periodically instead of the bar.
    """
    counter = Counter(label, total, done)
    with counting(counter) as count, _display(counter) as show:

        def advance(amount: int) -> None:
            count(amount)
            show(amount)

        yield advance


@contextmanager
def counting(counter: Counter) -> Iterator[Callable[[int], None]]:
    """Track a loop's progress without drawing a bar. Yield a function that adds to `counter.done`.

    Each change is reported to the callback that `observed_by` has set, if there is one.
    """
    started, first, observer = time.monotonic(), counter.done, _observer.get()

    def advance(amount: int) -> None:
        counter.done += amount
        counter.pace = (counter.done - first) / (time.monotonic() - started)
        observer(_counters.get())

    token = _counters.set((*_counters.get(), counter))
    try:
        observer(_counters.get())
        yield advance
    finally:
        _counters.reset(token)
    observer(_counters.get())


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


@contextmanager
def _display(counter: Counter) -> Iterator[Callable[[int], None]]:
    shown = time.monotonic()

    def print_line(amount: int) -> None:
        nonlocal shown
        if amount and time.monotonic() - shown >= _SECONDS_BETWEEN_LINES:
            shown, left = time.monotonic(), timedelta(seconds=round(counter.seconds_left or 0))
            note(f"  {counter.label}: {counter.done / counter.total:.0%}, {left} left")

    if not (_console.is_terminal and is_main_process()):
        yield print_line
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
        task = bar.add_task(counter.label, total=counter.total, completed=counter.done)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def fleeting_bars() -> Iterator[None]:
    """Erase each progress bar that is started in the `with` block, as soon as it is complete."""
    token = _are_fleeting.set(True)
    try:
        yield
    finally:
        _are_fleeting.reset(token)
