import io

import pytest
import torch
from torch import nn

from keima.training.optimizers import Muon
from keima.training.shampoo import Shampoo


def layer_and_examples():
    """Return a convolution, and a noiseless task whose inputs are correlated and far from zero."""
    torch.manual_seed(0)
    layer = nn.Conv2d(4, 6, 3).to(memory_format=torch.channels_last)
    inputs = 3 + torch.randn(512, 1, 3, 3) + 0.1 * torch.randn(512, 4, 3, 3)
    return layer, inputs, nn.Conv2d(4, 6, 3)(inputs).detach()


def train(layer, optimizer, inputs, targets, steps):
    for step in steps:
        for group in optimizer.param_groups:
            group["lr"] = 0.03 * (1 - step / 300)
        rows = slice(step % 16, None, 16)
        optimizer.zero_grad()
        (layer(inputs[rows]) - targets[rows]).square().mean().backward()
        optimizer.step()
    return (layer(inputs) - targets).square().mean().item()


def test_shampoo_fits_correlated_inputs_far_more_closely_than_muon():
    layer, *examples = layer_and_examples()
    by_muon = train(layer, Muon(list(layer.parameters()), 1, 0), *examples, range(300))
    layer, *examples = layer_and_examples()
    assert train(layer, Shampoo(layer, 1, 0), *examples, range(300)) < by_muon / 10


def test_a_saved_optimiser_continues_exactly():
    unbroken, *examples = layer_and_examples()
    train(unbroken, Shampoo(unbroken, 1, 0.1), *examples, range(60))
    layer, *examples = layer_and_examples()
    first, second, file = Shampoo(layer, 1, 0.1), Shampoo(layer, 1, 0.1), io.BytesIO()
    train(layer, first, *examples, range(37))
    torch.save(first.state_dict(), file)
    file.seek(0)
    second.load_state_dict(torch.load(file))
    train(layer, second, *examples, range(37, 60))
    assert torch.equal(layer.weight, unbroken.weight)
    assert torch.equal(layer.bias, unbroken.bias)


def test_a_zero_gradient_only_decays_the_weights_and_a_missing_one_changes_nothing():
    layers = nn.Sequential(nn.Linear(3, 2), nn.Linear(2, 1))
    for tensor in layers.parameters():
        nn.init.ones_(tensor)
    (0 * layers[0](torch.ones(3))).sum().backward()
    Shampoo(layers, lr=0.1, weight_decay=0.5).step()
    assert layers[0].weight.flatten().tolist() == pytest.approx([0.95] * 6)
    assert all((each == 1).all() for each in (layers[0].bias, *layers[1].parameters()))
