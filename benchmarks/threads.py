"""Simulations a second with rollouts alone, for each number of threads, interleaved.

python benchmarks/threads.py WORKSPACE --size 19
"""

import argparse
from functools import partial

from pairs import compare, simulations_per_second

from keima.go.match_state import MatchState


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace")
    parser.add_argument("--size", type=int, default=19)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    player, state = f"alphago,from={options.workspace},uses=r,seconds=1", MatchState(options.size)
    one, many = (
        partial(simulations_per_second, f"{player},threads={n}", state)
        for n in (1, options.threads)
    )
    compare(f"{options.threads} threads", many, "1 thread", one, rounds=7)


if __name__ == "__main__":
    main()
