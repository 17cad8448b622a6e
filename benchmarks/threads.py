"""Simulations a second with rollouts alone, for each number of threads, interleaved.

python benchmarks/threads.py WORKSPACE --size 19
"""

import argparse
import statistics
import time

from keima.engine.go_bot import GoBot
from keima.engine.parsing import parse_player
from keima.go import BLACK
from keima.go.match_state import MatchState


def rate(workspace: str, size: int, threads: int) -> float:
    engine = parse_player(f"alphago,from={workspace},uses=r,seconds=1,threads={threads}").start()
    assert isinstance(engine, GoBot)
    started = time.perf_counter()
    visits = sum(move.visits for move in engine.analyse(MatchState(size), BLACK))
    return visits / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace")
    parser.add_argument("--size", type=int, default=19)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    pairs = [
        [rate(options.workspace, options.size, n) for n in (1, options.threads)] for _ in range(7)
    ]
    one, many = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(second / first for first, second in pairs)
    print(f"1 thread: {one:,.0f}. {options.threads} threads: {many:,.0f}. Ratio: {ratio:.2f}.")


if __name__ == "__main__":
    main()
