"""Make a larger policy-value network that plays as a smaller model does, for `policy_value.start`.

    python scripts/grow_network.py SMALL LARGE --depth 8 --width 64 --games KGS-2018_12.tar.gz

SMALL is a policy-value network, or a residual policy network without batch norm. As in Net2Net
(Chen et al., 2016), new units start with random inputs and no effect. So do dead units: those that
are active in no position of the games.
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from keima.base.files import path_digest
from keima.data.archives import find_sources, sgf_files
from keima.go import Game
from keima.go.record import Record
from keima.go.sgf import read_sgf
from keima.networks.model_files import describe
from keima.networks.networks import Network, PolicyNetwork
from keima.networks.settings import ZeroArchitecture
from keima.networks.trunks import start_as_identity
from keima.networks.zero import ZeroNetwork

_POSITIONS, _KOMI = 500, 7.5


@torch.no_grad()
def grown(small: Network, depth: int, width: int, positions: Sequence[Game]) -> ZeroNetwork:
    """A policy network's bias for each point is left behind."""
    shape, old = ZeroArchitecture.for_any_board(depth, width), small.architecture.width
    large = ZeroNetwork.new(shape, small.description.size, _KOMI, seed=0)
    start_as_identity(large.trunk)
    weights, known, dead = large.state_dict(), _renamed(small), _dead_units(small, positions)
    for name, source in known.items():
        target, block = weights[name], ".".join(name.split(".")[:2])
        if ".shift." in name:  # it reads the channels' means, and then their maxima
            source, target = source.unflatten(1, (2, old)), target.unflatten(1, (2, width))
        fresh = target[: len(source)].clone()
        target[: len(source)] = 0
        target[tuple(map(slice, source.shape))] = source
        if ".first." in name:
            target[dead[block]] = fresh[dead[block]]
        elif name.endswith(".shift.weight"):
            target[:, :, dead[block]] = 0
        elif name.endswith(".second.0.weight"):
            target[:, dead[block]] = 0
    return large


def _renamed(network: Network) -> dict[str, Tensor]:
    weights = network.state_dict()
    if isinstance(network, PolicyNetwork):
        del weights["point_bias"]
        weights["policy.stones.weight"] = weights.pop("head.weight").flatten(1)
    return weights


def _dead_units(network: Network, positions: Sequence[Game]) -> dict[str, Tensor]:
    """Of each block's first convolution, by the block's name."""
    planes = network.encoder(positions, np.zeros(len(positions), np.uint8))
    features, dead = torch.from_numpy(planes).float(), {}
    for name, layer in network.trunk.named_children():
        if first := dict(layer.named_children()).get("first"):
            dead[f"trunk.{name}"] = (first(features).amax((0, 2, 3)) <= 0).nonzero()[:, 0]
        features = layer(features)
    return dead


def _positions(games: Path, size: int) -> Iterator[Game]:
    rng = np.random.default_rng(0)
    for source in find_sources([games]):
        for _, content in sgf_files(source):
            if isinstance(record := next(read_sgf(content)), Record) and record.size == size:
                yield record.replay(int(rng.integers(len(record.actions) + 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("small", type=Path)
    parser.add_argument("large", type=Path)
    parser.add_argument("--depth", type=int, required=True)
    parser.add_argument("--width", type=int, required=True)
    parser.add_argument("--games", type=Path, required=True)
    options = parser.parse_args()
    kind = PolicyNetwork if describe(options.small).kind == "policy" else ZeroNetwork
    small = kind.load(options.small)
    shape = small.architecture
    if shape.trunk != "residual" or shape.batch_norm or not shape.global_pooling:
        parser.error("the trunk must be residual, with global pooling and no batch norm")
    if options.depth < shape.depth or options.width < shape.width:
        parser.error(f"the network already has depth {shape.depth} and width {shape.width}")
    positions = list(islice(_positions(options.games, small.description.size), _POSITIONS))
    large = grown(small, options.depth, options.width, positions)
    large.annotate(start=path_digest(options.small))
    large.save(options.large)


if __name__ == "__main__":
    main()
