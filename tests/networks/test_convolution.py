import copy
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from keima._native import convolution as native
from keima.networks.convolution import Convolution
from keima.networks.settings import Architecture
from keima.networks.trunks import make_trunk

LANES = [lanes for lanes in (4, 8, 16) if lanes <= native.LANES]


def assert_close(ours, exact):
    assert (ours - exact).abs().max() < 2e-5 * exact.abs().max()


@pytest.fixture(params=[(lanes, 1) for lanes in LANES] + [(native.LANES, 3)])
def kernels(request, monkeypatch):
    """Each width of vectors that this processor has, and several threads."""
    lanes, threads = request.param
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    for name in ("convolve", "add_filter_gradients"):
        monkeypatch.setattr(native, name, partial(getattr(native, name), lanes=lanes))


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize(
    ("boards", "side", "inputs", "outputs"),
    [(1, 5, 1, 16), (7, 9, 17, 32), (3, 8, 16, 80), (2, 13, 64, 96), (32, 19, 49, 48)],
)
def test_results_and_gradients_are_torchs(boards, side, inputs, outputs):
    torch.manual_seed(0)
    layer, features = Convolution(inputs, outputs), torch.randn(boards, inputs, side, side)
    skip, gradient = (torch.randn(boards, outputs, side, side) for _ in range(2))
    leaves = [features.requires_grad_(), layer.weight, layer.bias, skip.requires_grad_()]
    ours = layer(features, skip, relu=True)
    exact = F.conv2d(*(tensor.double() for tensor in leaves[:3]), padding=1) + skip
    assert "Winograd" in ours.grad_fn.name()
    assert_close(ours, exact.relu())
    expected = torch.autograd.grad(exact, leaves, gradient * (ours > 0))
    for pair in zip(torch.autograd.grad(ours, leaves, gradient), expected, strict=True):
        assert_close(*pair)
    layer.freeze()
    assert_close(layer(features, skip, relu=True), exact.relu())


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize(("boards", "side", "planes"), [(27, 19, 48), (3, 7, 17)])
def test_a_trunk_that_trains_in_groups_has_autograds_gradients(boards, side, planes):
    torch.manual_seed(0)
    shape = {"depth": 3, "width": 16, "batch_norm": False, "global_pooling": True}
    trunk = make_trunk(Architecture(trunk="residual", planes=planes, **shape))
    torch.nn.init.normal_(trunk[3].shift.weight, std=0.3)
    inputs, gradient = torch.randn(boards, planes, side, side), torch.randn(boards, 16, side, side)
    in_doubles = copy.deepcopy(trunk).double()
    ours, exact = trunk(inputs), in_doubles(inputs.double())
    assert "Grouped" in ours.grad_fn.name()
    assert "Grouped" not in exact.grad_fn.name()
    assert_close(ours, exact)
    ours.backward(gradient)
    exact.backward(gradient.double())
    for own, expected in zip(trunk.parameters(), in_doubles.parameters(), strict=True):
        # A feature within rounding of zero may pass a ReLU on one side alone.
        assert (own.grad - expected.grad).norm() < 0.01 * expected.grad.norm()


def test_a_boards_result_is_the_same_in_any_batch():
    layer, features = Convolution(16, 16), torch.randn(11, 16, 9, 9)
    layer.freeze()
    assert torch.equal(layer(features), torch.cat([layer(board[None]) for board in features]))


@pytest.mark.parametrize(
    "changes",
    [
        {"features": (1, 5, 6, 16)},
        {"features": (2, 5, 5, 16)},
        {"features": (1, 5, 5, 8), "filters": (36, 8, 16)},
        {"filters": (9, 16, 16)},
        {"bias": (8,)},
        {"skip": (1, 5, 5, 32)},
        {"gate": (2, 5, 5, 16)},
    ],
)
def test_the_core_refuses_shapes_that_do_not_fit(changes):
    shapes = {"features": (1, 5, 5, 16), "filters": (36, 16, 16), "result": (1, 5, 5, 16)}
    arrays = {name: np.zeros(shape, np.float32) for name, shape in (shapes | changes).items()}
    with pytest.raises(ValueError, match=r"must|fit|needs"):
        native.convolve(**arrays)
