"""Make a larger policy-value network that plays as a smaller model does, for `policy_value.start`.

    python scripts/grow_network.py SMALL LARGE --depth 8 --width 64 --games KGS-2018_12.tar.gz

SMALL is a policy-value network, or a residual policy network without batch norm. As in Net2Net
(Chen et al., 2016), new units start with random inputs and no effect. So do dead units: those that
are active in no position of the games. A block whose units are all dead is replaced, which drops
the constant that it added. `--activity 0.02` also replaces the units that are active at 2% of the
points or fewer. That changes the network's play until it is trained again.

Without batch norm, new units die easily. The last block makes the features several times larger,
and blocks after it lose all their units under Muon, so new blocks go before it. Their filters start
large and centred, so that a few steps cannot push them below zero everywhere.
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from keima.base.files import path_digest
from keima.data.archives import find_sources, sgf_files
from keima.go import Game
from keima.go.record import Record
from keima.go.sgf import read_sgf
from keima.networks.model_files import describe
from keima.networks.networks import Network, PolicyNetwork
from keima.networks.search_file import read_search, write_search
from keima.networks.settings import ZeroArchitecture
from keima.networks.trunks import PoolingBlock, dead_units, first_convolutions, start_as_identity
from keima.networks.zero import ZeroNetwork

_POSITIONS, _KOMI = 200, 7.5
_FIRST_BLOCK = 2  # its place in the trunk, after the stem and the stem's ReLU
_GAIN = 3.0  # of a new filter: its Euclidean norm


@torch.no_grad()
def grown(
    small: Network, depth: int, width: int, positions: Sequence[Game], activity: float = 0
) -> ZeroNetwork:
    """Return the larger network. A policy network's bias for each point is left behind."""
    shape, old = ZeroArchitecture.for_any_board(depth, width), small.architecture.width
    large = ZeroNetwork.new(shape, small.description.size, _KOMI, seed=0)
    start_as_identity(large.trunk)
    planes = torch.from_numpy(small.encoder(positions, np.zeros(len(positions), np.uint8))).float()
    masks = dead_units(small.trunk, planes, activity)
    dead = {block: units.nonzero()[:, 0] for block, units in masks.items()}
    places = _places([block for block in dead if len(dead[block]) < old], small, depth)
    weights = large.state_dict()
    for name, source in _renamed(small).items():
        part, number, *rest = name.split(".")
        block = int(number) if part == "trunk" else None
        if block in dead and block not in places:
            continue
        target = weights[".".join([part, str(places[block]), *rest]) if block in places else name]
        if ".shift." in name:  # it reads the channels' means, and then their maxima
            source, target = source.unflatten(1, (2, old)), target.unflatten(1, (2, width))
        target[: len(source)] = 0
        target[tuple(map(slice, source.shape))] = source
        if block in places and name.endswith(".shift.weight"):
            target[:, :, dead[block]] = 0
        elif block in places and name.endswith(".second.0.weight"):
            target[:, dead[block]] = 0
    kept = {places[block]: set(range(old)) - set(dead[block].tolist()) for block in places}
    for block, first, features in first_convolutions(large.trunk, planes):
        _start_units(first, sorted(set(range(width)) - kept.get(block, set())), features)
    return large


def _places(living: list[int], small: Network, depth: int) -> dict[int, int]:
    """Return the new place of each living block: its old one, but the last goes to the end.

    Every third block pools, so a pooling block moves by a multiple of three.
    """
    last, end = living[-1], _FIRST_BLOCK + depth - 1
    pools = isinstance(small.trunk.get_submodule(str(last)), PoolingBlock)
    return {block: block for block in living} | {last: end - (end - last) % 3 if pools else end}


def _start_units(convolution: nn.Conv2d, units: list[int], features: Tensor) -> None:
    """Give some units random filters, and biases that make them active at half of the points."""
    assert convolution.bias is not None
    filters = torch.randn(len(units), *convolution.weight.shape[1:])
    convolution.weight[units] = filters * _GAIN / convolution.weight[0].numel() ** 0.5
    convolution.bias[units] -= convolution(features).mean((0, 2, 3))[units]


def _renamed(network: Network) -> dict[str, Tensor]:
    weights = network.state_dict()
    if isinstance(network, PolicyNetwork):
        del weights["point_bias"]
        weights["policy.stones.weight"] = weights.pop("head.weight").flatten(1)
    return weights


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
    parser.add_argument("--activity", type=float, default=0)
    options = parser.parse_args()
    kind = PolicyNetwork if describe(options.small).kind == "policy" else ZeroNetwork
    small = kind.load(options.small)
    shape = small.architecture
    if shape.trunk != "residual" or shape.batch_norm or not shape.global_pooling:
        parser.error("the trunk must be residual, with global pooling and no batch norm")
    if options.depth < shape.depth or options.width < shape.width:
        parser.error(f"the network already has depth {shape.depth} and width {shape.width}")
    positions = list(islice(_positions(options.games, small.description.size), _POSITIONS))
    large = grown(small, options.depth, options.width, positions, options.activity)
    large.annotate(start=path_digest(options.small), is_distilled=small.description.is_distilled)
    large.save(options.large)
    if kind is ZeroNetwork:
        write_search(options.large, read_search(options.small))


if __name__ == "__main__":
    main()
