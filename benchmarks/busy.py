"""Training with a thread for each core, beside one thread, while other programs want the cores.

    python benchmarks/busy.py

There are twice as many busy processes as cores. `GOMP_SPINCOUNT=300000` gives OpenMP's own setting.
"""

import subprocess
import sys
from contextlib import ExitStack
from functools import partial

from keima.base.settings import Resources
from keima.base.workers import share_busy_cores
from keima.models.resolve import SHIPPED_POLICY_VALUE


def main() -> None:
    share_busy_cores()

    import torch
    from pairs import compare, rate

    from keima.networks.zero import ZeroNetwork

    network, cores = ZeroNetwork.load(SHIPPED_POLICY_VALUE), Resources().core_count()
    planes = torch.rand(64, 48, 9, 9).contiguous(memory_format=torch.channels_last)

    def train(threads: int) -> float:
        torch.set_num_threads(threads)
        return rate(len(planes), lambda: network(planes)["policy"].sum().backward(), repeats=3)

    what, rates = f"Positions a second, {cores} threads", (partial(train, cores), partial(train, 1))
    compare(f"{what}, idle", rates[0], "One thread", rates[1], rounds=3)
    with ExitStack() as stack:
        for _ in range(2 * cores):
            busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(busy.kill)
        compare(f"{what}, busy", rates[0], "One thread", rates[1], rounds=3)


if __name__ == "__main__":
    main()
