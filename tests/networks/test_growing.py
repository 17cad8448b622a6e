"""scripts/grow_network.py"""

import pytest
import torch
from support.games import starter_records
from support.networks import evaluator_of

from keima.networks.networks import PolicyNetwork
from keima.networks.zero import ZeroNetwork
from keima.pretrained.model_paths import SHIPPED_POLICY_VALUE, shipped_models
from scripts.grow_network import grown


@pytest.fixture(scope="module")
def positions():
    return [record.replay(20) for record in starter_records()[:20]]


def test_a_grown_network_gives_the_same_outputs(positions):
    small = ZeroNetwork.load(SHIPPED_POLICY_VALUE)
    shape = small.architecture
    large = grown(small, shape.depth + 2, shape.width + 16, positions)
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
    assert abs(large.trunk[3].first[0].bias[5]) < 1
