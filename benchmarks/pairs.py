"""Two speeds, measured in turn on one core, so that a change of the machine's pace hits both."""

import os
import statistics
import time
from collections.abc import Callable

from keima.base.process import keep_freed_memory

Rate = Callable[[], float]


def use_one_core() -> None:
    """For this process and the programs that it starts."""
    os.environ["OMP_NUM_THREADS"] = "1"
    keep_freed_memory()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def rate(count: int, work: Callable[[], object], repeats: int) -> float:
    work()
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return count * repeats / (time.perf_counter() - started)


def compare(what: str, ours: Rate, peer: str, theirs: Rate, rounds: int = 5) -> None:
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    first, second = map(statistics.median, zip(*pairs, strict=True))
    ratios = sorted(a / b for a, b in pairs)
    print(
        f"{what}: {first:,.0f}. {peer}: {second:,.0f}. "
        f"Ratio: {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}).",
        flush=True,
    )
