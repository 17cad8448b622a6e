import numpy as np
import pytest
import torch
import torch.nn.functional as F

from keima._native import convolution as native
from keima.networks.convolution import Convolution

LANES = [lanes for lanes in (4, 8, 16) if lanes <= native.LANES]


def assert_close(ours, exact):
    assert (ours - exact).abs().max() < 2e-5 * exact.abs().max()


@pytest.fixture(params=[(lanes, 1) for lanes in LANES] + [(native.LANES, 3)])
def kernels(request, monkeypatch):
    """Each width of vectors that this processor has, and several threads."""
    lanes, threads = request.param
    for name in ("convolve", "filter_gradients"):
        function = getattr(native, name)
        monkeypatch.setattr(native, name, lambda *a, f=function: f(*a[:-1], threads, lanes))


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
    ],
)
def test_the_core_refuses_shapes_that_do_not_fit(changes):
    shapes = {"features": (1, 5, 5, 16), "filters": (36, 16, 16), "result": (1, 5, 5, 16)}
    arrays = {name: np.zeros(shape, np.float32) for name, shape in (shapes | changes).items()}
    with pytest.raises(ValueError, match=r"must|fit|needs"):
        native.convolve(**arrays)
