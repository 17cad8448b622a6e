"""scripts/grow_network.py"""

import sys

import numpy as np
import pytest
import torch
from support.games import starter_records
from support.networks import evaluator_of

from keima.models.resolve import SHIPPED_POLICY_VALUE, shipped_models
from keima.networks.networks import PolicyNetwork
from keima.networks.search_file import read_search
from keima.networks.settings import ZeroArchitecture
from keima.networks.trunks import dead_units, first_convolutions
from keima.networks.zero import ZeroNetwork
from scripts.grow_network import grown, main


@pytest.fixture(scope="module")
def positions():
    return [record.replay(20) for record in starter_records()[:20]]


def planes_of(network, positions):
    return torch.from_numpy(network.encoder(positions, np.zeros(len(positions), np.uint8))).float()


@pytest.mark.parametrize("depth", [2, 3])
def test_a_grown_network_gives_the_same_outputs(positions, depth):
    """With two blocks the last is a pooling block, which can only move to some places."""
    small = ZeroNetwork.new(ZeroArchitecture.for_any_board(depth, 16), 9, 7.5, seed=1)
    with torch.no_grad():
        small.trunk[3].shift.weight.normal_()
        small.value.points.weight.normal_(0, 0.1)
    shape = small.architecture
    large = grown(small, shape.depth + 4, shape.width + 16, positions)
    assert (large.architecture.depth, large.architecture.width) > (shape.depth, shape.width)
    before, after = (evaluator_of(network)(positions) for network in (small, large))
    for name in ("policy", "value", "ownership", "score"):
        assert getattr(after, name) == pytest.approx(getattr(before, name), abs=0.01), name


def test_a_policy_network_keeps_its_moves_and_its_dead_units_start_afresh(positions):
    small = PolicyNetwork.load(shipped_models(9) / "sl-policy")
    with torch.no_grad():
        small.point_bias.zero_()
        small.trunk[3].first[0].bias[5] = -1000
    large = grown(small, 4, 48, positions)
    before, after = (evaluator_of(network)(positions).policy for network in (small, large))
    assert (after[:, :81].argmax(1) == before.argmax(1)).all()
    assert not any(
        dead.any() for dead in dead_units(large.trunk, planes_of(large, positions)).values()
    )


def test_rarely_active_units_start_afresh_on_request(positions):
    small = ZeroNetwork.new(ZeroArchitecture.for_any_board(1, 16), 9, 7.5, seed=1)
    planes = planes_of(small, positions)
    with torch.no_grad():
        ((_, first, features),) = first_convolutions(small.trunk, planes)
        first.bias[3] -= first(features)[:, 3].quantile(0.99)
    assert dead_units(grown(small, 1, 16, positions).trunk, planes, 0.02)[2][3]
    assert not dead_units(grown(small, 1, 16, positions, 0.02).trunk, planes, 0.02)[2].any()


def test_a_dead_block_is_replaced_by_one_before_the_last_living_block(positions):
    small = ZeroNetwork.new(ZeroArchitecture.for_any_board(4, 16), 9, 7.5, seed=1)
    with torch.no_grad():
        small.trunk[5].first[0].bias.fill_(-1000)
    large = grown(small, 4, 16, positions)
    assert torch.equal(large.trunk[5].second[0].bias, small.trunk[4].second[0].bias)
    assert not large.trunk[4].second[0].weight.any()
    assert not any(
        dead.any() for dead in dead_units(large.trunk, planes_of(large, positions)).values()
    )


def test_a_grown_network_keeps_its_search_settings(tmp_path, kgs_january, monkeypatch):
    options = [SHIPPED_POLICY_VALUE, tmp_path, "--depth=10", "--width=64", "--games", kgs_january]
    monkeypatch.setattr(sys, "argv", ["grow_network.py", *map(str, options)])
    main()
    assert read_search(tmp_path) == read_search(SHIPPED_POLICY_VALUE)
