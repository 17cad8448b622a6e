"""The 16-bit formats. GPUs use bf16, which any processor can run, if slowly."""

import copy

import pytest
import torch
from support.games import make_positions, starter_records
from support.networks import ONE_CORE, frozen, tiny_policy, tiny_value

from keima import KeimaError
from keima.base.settings import Resources
from keima.go.planes import encode
from keima.models.resolve import shipped_models
from keima.networks.hardware import Hardware
from keima.networks.networks import PolicyNetwork, ValueNetwork
from keima.training.fit import fit
from keima.training.reinforce import ReinforceModule
from keima.training.settings import RlSettings, SlSettings
from keima.training.supervised import PolicyModule

BF16 = ONE_CORE.model_copy(update={"precision": "bf16"})


@pytest.fixture(scope="module")
def games():
    return [record.replay(10 + n) for n, record in enumerate(starter_records()[:32])]


@pytest.mark.parametrize(("name", "dtype"), [("fp32", torch.float32), ("bf16", torch.bfloat16)])
def test_the_variable_stands_in_for_auto_alone(monkeypatch, name, dtype):
    monkeypatch.setenv("KEIMA_PRECISION", name)
    assert Hardware.choose(Resources(device="cpu")).dtype == dtype
    assert Hardware.choose(ONE_CORE).dtype == torch.float32
    monkeypatch.setenv("KEIMA_PRECISION", "fp8")
    with pytest.raises(KeimaError, match="precision cannot be 'fp8'"):
        Hardware.choose(Resources(device="cpu"))


@pytest.mark.parametrize(
    ("kind", "stage", "limit"), [(PolicyNetwork, "sl-policy", 0.1), (ValueNetwork, "value", 0.01)]
)
def test_the_shipped_networks_give_nearly_the_same_in_bf16(games, kind, stage, limit):
    network = kind.load(shipped_models(9) / stage)
    exact, rounded = (frozen(network, resources=r)(games) for r in (ONE_CORE, BF16))
    assert 0 < abs(exact - rounded).mean() < limit


@pytest.mark.parametrize("kind", ["dense", "pooled", "territory"])
def test_a_value_head_loses_little_in_bf16(games, kind):
    network = tiny_value(head=kind)
    for weights in network.head.parameters():
        torch.nn.init.normal_(weights, std=0.12 if kind == "dense" else 0.2)
    with torch.no_grad():
        features = network.trunk(torch.from_numpy(encode(games, 49)).float())
        exact = network.head(features)
        rounded = copy.deepcopy(network.head).bfloat16()(features.bfloat16())
    assert rounded.dtype == torch.float32
    assert 0.02 < exact.abs().mean() < 0.98
    assert (exact - rounded).abs().max() < 0.015


@pytest.mark.usefixtures("quantised_lanes")
@pytest.mark.parametrize("precision", ["bf16", "auto"])
def test_training_in_16_bits_follows_training_in_fp32(tmp_path, monkeypatch, precision):
    monkeypatch.delenv("KEIMA_PRECISION")
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # with AMX, `auto` would be bf16
    shape = {"width": 16, "batch_norm": False} if precision == "auto" else {}
    positions = make_positions(tmp_path, starter_records()[:20])
    settings = SlSettings(
        steps=30, batch_size=32, optimizer="adamw", learning_rate=0.01, warmup_steps=0,
        evaluate_every=15, validation_positions=8,
    )  # fmt: skip
    losses = []
    for resources in (ONE_CORE, ONE_CORE.model_copy(update={"precision": precision})):
        network = tiny_policy(trunk="residual", **shape)
        module = PolicyModule(network, [(positions, 32)], positions, settings, resources, 0)
        losses.append([point["loss"] for point in fit(module, tmp_path / resources.precision)[1:]])
        assert {weights.dtype for weights in network.parameters()} == {torch.float32}
    exact, rounded = losses
    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.05)
    assert rounded[1] < rounded[0] - 0.2


def test_cudnn_times_its_kernels_only_for_a_few_shapes(tmp_path):
    """It times each new shape, which would cost games far more than it saves."""
    timed = {True: set(), False: set()}

    def record(_, inputs):
        timed[torch.backends.cudnn.benchmark].add(len(inputs[0]))

    network, positions = tiny_policy(), make_positions(tmp_path, starter_records()[:20])
    network.register_forward_pre_hook(record)
    settings = SlSettings(steps=6, batch_size=32, evaluate_every=2, validation_positions=300)
    fit(PolicyModule(network, [(positions, 32)], positions, settings, ONE_CORE, 0), tmp_path)
    shapes = set(timed[True])
    assert 32 in shapes
    assert len(shapes) <= 4
    games = RlSettings(steps=1, batch_size=24, validation_games=2)
    fit(ReinforceModule(network, None, 7.5, games, ONE_CORE, 0), tmp_path / "rl")
    assert timed[True] == shapes
    assert len(timed[False]) > 6
