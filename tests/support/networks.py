"""Tiny networks, and the settings to train them."""

import torch

from keima.base.settings import Resources
from keima.networks.hardware import Hardware
from keima.networks.inference import averaged
from keima.networks.model_files import Description
from keima.networks.networks import PolicyNetwork, ValueNetwork
from keima.networks.settings import Architecture, ZeroArchitecture
from keima.networks.torch_backend import network_evaluator
from keima.networks.zero import ZeroNetwork

ONE_CORE = Resources(device="cpu", precision="fp32", cores=1)


def tiny_policy(size=9, trunk="plain", seed=0, **shape):
    torch.manual_seed(seed)
    architecture = Architecture(**{"trunk": trunk, "depth": 2, "width": 8} | shape)
    return PolicyNetwork(Description(kind="policy", size=size, architecture=architecture))


def tiny_value(size=9, head="dense", **shape):
    return ValueNetwork.shaped_like(tiny_policy(size, **shape), head, komi=7.5)


def tiny_evaluator(**options):
    network = ZeroNetwork.new(ZeroArchitecture(depth=1, width=16), 5, 0.5, seed=0)
    return network_evaluator(network, Hardware.choose(ONE_CORE), **options)


def evaluator_of(network, symmetries=1, resources=ONE_CORE):
    return averaged(network_evaluator(network, Hardware.choose(resources), symmetries))


def frozen(network, symmetries=1, resources=ONE_CORE):
    """Games to the logits of a policy network, or the values of a value network."""
    evaluator = evaluator_of(network, symmetries, resources)
    return lambda games: getattr(evaluator(games), network.description.kind)


def weights(module):
    return torch.cat([tensor.detach().flatten() for tensor in module.parameters()])
