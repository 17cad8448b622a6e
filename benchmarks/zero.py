"""Zero's self-play speed, compared with the bare batched forward pass of its network.

    python benchmarks/zero.py runs/zero

It plays a whole block of games with the workspace's settings and best network.
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from pairs import compare, rate, use_one_core

from keima.base.settings import Resources
from keima.games.go import GO
from keima.go import Game
from keima.models.resolve import ZERO, resolve
from keima.networks.evaluator import NetOutput, Seeds
from keima.networks.hardware import Hardware
from keima.networks.torch_backend import network_evaluator
from keima.networks.zero import ZeroNetwork
from keima.pipeline.workspace.scaffold import read_recipe
from keima.training.selfplay.resignation import NEVER
from keima.training.selfplay.zero import SelfPlay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    root = parser.parse_args().workspace
    use_one_core()
    torch.set_num_threads(1)
    recipe, network = read_recipe(root), ZeroNetwork.load(resolve(root, [ZERO]).folder)
    zero, hardware = recipe.zero, Hardware.for_play(Resources(device="cpu"))
    evaluator = network_evaluator(network, hardware, 8, zero.search.fill_eyes)
    board = Game(zero.size, recipe.komi, max_moves=2 * zero.size**2)
    games = SelfPlay(zero.search, zero.self_play, 0, 1, NEVER, needs_owners=False)

    def self_play() -> float:
        counts, started = [], time.perf_counter()

        def counting(states: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
            counts.append(len(states))
            return evaluator(states, seeds)

        games.play(range(zero.self_play.games_per_block), GO, lambda _: board, counting)
        return sum(counts) / (time.perf_counter() - started)

    planes = network.encoder.encode([board] * 512)

    def bare() -> float:
        return rate(len(planes), lambda: evaluator.backend(planes), repeats=50)

    compare("Self-play positions a second", self_play, "Bare", bare, rounds=3)


if __name__ == "__main__":
    main()
