import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from keima._native import convolution as native
from keima.networks.convolution import BackwardPass, Convolution
from keima.networks.settings import Architecture
from keima.networks.trunks import make_trunk, train_in_16_bits

LANES = [lanes for lanes in (4, 8, 16) if lanes <= native.LANES]


def assert_close(ours, exact):
    assert (ours - exact).abs().max() < 2e-5 * exact.abs().max()


def relative_error(ours, exact):
    return float((ours - exact).norm() / exact.norm())


@pytest.fixture(params=[(lanes, 1) for lanes in LANES] + [(native.LANES, 3)])
def kernels(request, monkeypatch):
    """Each width of vectors that this processor has, and several threads."""
    lanes, threads = request.param
    monkeypatch.setattr(native, "LANES", lanes)
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    yield threads
    torch.set_num_threads(before)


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


@pytest.mark.parametrize(("boards", "side", "planes"), [(70, 19, 48), (10, 19, 48), (3, 7, 17)])
def test_a_trunk_that_trains_in_groups_has_autograds_gradients(boards, side, planes, kernels):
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
        assert relative_error(own.grad, expected.grad) < 0.01
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == kernels


@pytest.mark.usefixtures("quantised_lanes")
@pytest.mark.parametrize(("boards", "side", "width"), [(21, 19, 48), (13, 9, 32), (1, 9, 64)])
@pytest.mark.parametrize("size", [1e-9, 1e3])
def test_16_bit_products_give_nearly_the_same_gradients(boards, side, width, size):
    torch.manual_seed(0)
    weight, features = torch.randn(width, 16, 3, 3), torch.randn(boards, 16, side, side).relu()
    gradient = torch.randn(boards, width, side, side) * size
    exact, fast = BackwardPass(weight), BackwardPass(weight, quantises=True)
    for backward in (exact, fast):
        backward.add(features, gradient)
    assert 0 < relative_error(fast.to_inputs(gradient), exact.to_inputs(gradient)) < 0.005
    error = relative_error(fast.weight_gradient(), exact.weight_gradient())
    assert (error > 0, error < 0.03) == (native.HAS_FAST_BF16, True)
    assert_close(fast.bias_gradient(), gradient.sum((0, 2, 3)))


@pytest.mark.usefixtures("quantised_lanes")
def test_a_trunk_in_16_bits_has_nearly_the_same_gradients():
    torch.manual_seed(0)
    shape = {"depth": 3, "width": 32, "batch_norm": False, "global_pooling": True}
    exact = make_trunk(Architecture(trunk="residual", planes=20, **shape))
    train_in_16_bits(fast := copy.deepcopy(exact))
    inputs = torch.randint(2, (32, 20, 9, 9)).float()
    for trunk in (exact, fast):
        trunk(inputs).square().mean().backward()
    for own, expected in zip(fast.parameters(), exact.parameters(), strict=True):
        assert 0 < relative_error(own.grad, expected.grad) < 0.02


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
    terms = arrays.pop("filters")
    with pytest.raises(ValueError, match=r"must|fit|needs"):
        native.convolve(filters=native.Filters(terms, False, native.LANES), **arrays)
