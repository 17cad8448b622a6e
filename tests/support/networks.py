"""Tiny networks, and the settings to train them."""

import torch

from keima.base.settings import Resources
from keima.networks.hardware import Hardware
from keima.networks.inference import Inference
from keima.networks.model_files import Description
from keima.networks.networks import PolicyNetwork, ValueNetwork
from keima.networks.settings import Architecture, ZeroArchitecture
from keima.networks.zero import ZeroJudge, ZeroNetwork

ONE_CORE = Resources(device="cpu", precision="fp32", cores=1)


def tiny_policy(size=9, trunk="plain", seed=0, **shape):
    torch.manual_seed(seed)
    architecture = Architecture(**{"trunk": trunk, "depth": 2, "width": 8} | shape)
    return PolicyNetwork(Description(kind="policy", size=size, architecture=architecture))


def tiny_value(size=9, head="dense", **shape):
    return ValueNetwork.shaped_like(tiny_policy(size, **shape), head, komi=7.5, data="")


def tiny_judge(**options):
    network = ZeroNetwork.new(ZeroArchitecture(depth=1, width=16), 5, 0.5, seed=0)
    return ZeroJudge(network, Hardware.choose(ONE_CORE), **options)


def frozen(network, symmetries=1):
    return Inference(network, Hardware.choose(ONE_CORE), symmetries)


def weights(module):
    return torch.cat([tensor.detach().flatten() for tensor in module.parameters()])
