"""Progress and notes, on standard error."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from keima.base.errors import printable

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_are_fleeting = ContextVar("bars are fleeting", default=False)
_SECONDS_BETWEEN_LINES = 20


@dataclass
class Counter:
    """How far a loop is."""

    label: str
    total: int
    done: int
    pace: float | None = None
    """Units a second, since this process took the loop up."""

    @property
    def seconds_left(self) -> float | None:
        return (self.total - self.done) / self.pace if self.pace else None


Observer = Callable[[tuple[Counter, ...]], None]
"""Is given the running loops, outermost first, whenever one starts, advances or ends."""

_counters: ContextVar[tuple[Counter, ...]] = ContextVar("counters", default=())
_observer: ContextVar[Observer] = ContextVar("observer", default=lambda counters: None)


def is_main_process() -> bool:
    """Under torchrun, only the first rank speaks, tracks and publishes."""
    return os.environ.get("RANK", "0") == "0"


def note(text: str, style: str | None = None) -> None:
    if is_main_process():
        _console.print(printable(text), style=style)


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. A log file gets a line now and then in its place."""
    counter = Counter(label, total, done)
    with counting(counter) as count, _display(counter) as show:

        def advance(amount: int) -> None:
            count(amount)
            show(amount)

        yield advance


@contextmanager
def counting(counter: Counter) -> Iterator[Callable[[int], None]]:
    """Like `progress`, but for the observer alone."""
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
    if not (_console.is_terminal and is_main_process()):
        yield _Lines(counter).show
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
    """For a loop with many: each leaves the terminal when it is full."""
    token = _are_fleeting.set(True)
    try:
        yield
    finally:
        _are_fleeting.reset(token)


class _Lines:
    def __init__(self, counter: Counter) -> None:
        self._counter, self._shown = counter, time.monotonic()

    def show(self, amount: int) -> None:
        counter, now = self._counter, time.monotonic()
        if amount and now - self._shown >= _SECONDS_BETWEEN_LINES:
            self._shown = now
            left = timedelta(seconds=round(counter.seconds_left or 0))
            note(f"  {counter.label}: {counter.done / counter.total:.0%}, {left} left")
