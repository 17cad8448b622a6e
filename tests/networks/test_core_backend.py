import subprocess
import sys

import numpy as np
import pytest
import torch
from support.networks import ONE_CORE, tiny_policy, tiny_value

from keima._native import convolution as native
from keima.base.settings import Resources
from keima.go import Game
from keima.models.resolve import SHIPPED_POLICY_VALUE
from keima.networks.core_backend import TAPS_TO_TERMS, CoreBackend, core_filters
from keima.networks.hardware import Hardware
from keima.networks.settings import ZeroArchitecture
from keima.networks.torch_backend import TorchBackend, network_evaluator
from keima.networks.zero import ZeroNetwork
from keima.players.policy import RandomPlayer

_SHAPE = {"trunk": "residual", "depth": 2, "width": 16, "global_pooling": True}


def zero(head, norm=True):
    shape = ZeroArchitecture(**_SHAPE, policy_head="pointwise", value_head=head, batch_norm=norm)
    return ZeroNetwork.new(shape, 9, 7.5, seed=0)


def planes_of(network, size, count=11):
    rng, games = np.random.default_rng(0), [Game(size)]
    while len(games) < count * 2:
        games.append(games[-1].after(RandomPlayer().choose(games[-1:], [rng])))
    return network.encoder.encode(games[::2])


@pytest.mark.parametrize(
    "make",
    [
        lambda: tiny_policy(**_SHAPE, planes=20),
        lambda: tiny_value(head="territory", **_SHAPE),
        lambda: zero("territory"),
        lambda: zero("score", norm=False),
    ],
)
def test_the_core_gives_what_torch_gives(make):
    network = make()
    for name, tensor in network.state_dict().items():  # some start as zeros
        if tensor.is_floating_point():
            tensor.add_(torch.rand_like(tensor) / 8 - ("running_var" not in name) / 16)
    planes, hardware = planes_of(network, 9), Hardware.choose(ONE_CORE)
    backend = network_evaluator(network, hardware).backend
    assert isinstance(backend, CoreBackend)
    found, expected = backend(planes), TorchBackend(network, hardware)(planes)
    assert found.keys() == expected.keys()
    for name, array in found.items():
        assert array.dtype == np.float32
        assert array == pytest.approx(expected[name], abs=2e-4)


@pytest.mark.usefixtures("quantised_lanes")
@pytest.mark.parametrize("size", [5, 9, 13, 19])
def test_integers_cost_little_accuracy_and_ignore_the_rest_of_the_batch(size):
    network = ZeroNetwork.load(SHIPPED_POLICY_VALUE)
    planes, parts = planes_of(network, size), (network.description, network.weights())
    exact, backend = CoreBackend(*parts)(planes), CoreBackend(*parts, threads=2, quantises=True)
    found = backend(planes)
    assert 0 < np.abs(found["policy"] - exact["policy"]).mean() < 0.02
    assert found["ownership"] == pytest.approx(exact["ownership"], abs=0.03)
    for name, array in backend(planes[7:9]).items():
        assert (array == found[name][7:9]).all()


@pytest.mark.usefixtures("quantised_lanes")
@pytest.mark.parametrize("width", [16, 32, 64, 112])
def test_integers_agree_with_floats_at_any_width(width):
    rng, planes = np.random.default_rng(0), 20
    head = rng.normal(size=width * native.POINT_OUTPUTS).astype(np.float32)
    filters = TAPS_TO_TERMS @ rng.normal(size=(9, 32 * width)).astype(np.float32)
    boards, outputs = rng.integers(2, size=(3, 9, 9, planes), dtype=np.uint8), []
    for quantises in (False, True):
        trunk = native.Trunk(planes, width, head)
        prepared = core_filters(filters.reshape(-1, 32, width), quantises)
        trunk.add(prepared, np.zeros(width, np.float32), np.empty(0, np.float32))
        outputs.append(trunk.run(boards)[0])
    assert 0 < np.abs(outputs[1] - outputs[0]).max() < 0.02 * outputs[0].std()


@pytest.mark.parametrize(("precision", "quantises"), [("auto", True), ("fp32", False)])
def test_games_use_integers_only_at_the_automatic_precision(precision, quantises, monkeypatch):
    monkeypatch.delenv("KEIMA_PRECISION")
    assert Hardware.for_play(Resources(precision=precision)).quantises == quantises
    assert not Hardware.choose(Resources(precision=precision)).quantises


def test_the_pretrained_engine_moves_without_torch(monkeypatch):
    monkeypatch.delenv("KEIMA_PRECISION")
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "keima",
        "gtp",
        "alphago,sims=1,devices=cpu",
    ]
    done = subprocess.run(command, input="genmove b\n", capture_output=True, text=True, check=True)
    assert done.stdout.split()[1][0] in "CDQR"
    assert " numpy\n" in done.stderr
    assert " torch\n" not in done.stderr
