"""Paired benchmarks: two rates are measured in turn, so that noise affects both alike."""

import os
import statistics
import time
from collections.abc import Callable

from keima.base.process import keep_freed_memory
from keima.go.match_state import MatchState
from keima.players.engine.go_bot import GoBot
from keima.players.parsing import parse_player

Rate = Callable[[], float]


def use_one_core() -> None:
    """Pin this process and its children to one core."""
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


def simulations_per_second(player: str, state: MatchState) -> float:
    bot = parse_player(player).bot()
    assert isinstance(bot, GoBot)
    started = time.perf_counter()
    visits = sum(move.visits for move in bot.analyse(state, state.to_move))
    return visits / (time.perf_counter() - started)


def compare(what: str, ours: Rate, peer: str, theirs: Rate, rounds: int = 5) -> None:
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    first, second = map(statistics.median, zip(*pairs, strict=True))
    ratios = sorted(a / b for a, b in pairs)
    print(
        f"{what}: {first:,.0f}. {peer}: {second:,.0f}. "
        f"Ratio: {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}).",
        flush=True,
    )
