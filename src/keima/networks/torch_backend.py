"""Inference for a torch network, run by torch or, where that is faster, by Keima's C++ code."""

import copy
from typing import Any

import torch
from numpy.typing import NDArray

from keima.networks.convolution import Convolution
from keima.networks.core_backend import CoreBackend, suits_the_core
from keima.networks.evaluator import Backend, Floats
from keima.networks.hardware import Hardware
from keima.networks.inference import NetworkEvaluator
from keima.networks.networks import Network
from keima.networks.trunks import NormedConvolution

# On a CPU, larger batches do not fit in the cache and run slower.
_POINTS_PER_THREAD = 6_000
_POINTS_PER_GPU_BATCH = 400_000


class TorchBackend:
    """A callable that runs its own copy of a network on input planes, with torch."""

    def __init__(self, network: Network, hardware: Hardware) -> None:
        self._hardware = hardware
        self._network = copy.deepcopy(network).eval().requires_grad_(False)
        for module in list(self._network.modules()):
            if isinstance(module, NormedConvolution):
                module.fuse()
        self._network.to(hardware.device, hardware.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for module in self._network.modules():
            if isinstance(module, Convolution):
                module.freeze()
        on_cpu = hardware.device.type == "cpu"
        threads = hardware.threads or torch.get_num_threads()
        self._points = _POINTS_PER_THREAD * threads if on_cpu else _POINTS_PER_GPU_BATCH

    def __call__(self, planes: NDArray[Any]) -> dict[str, Floats]:
        outputs = self.forward(torch.from_numpy(planes))
        return {name: tensor.cpu().numpy() for name, tensor in outputs.items()}

    def forward(self, planes: torch.Tensor) -> dict[str, torch.Tensor]:
        if (threads := self._hardware.threads) and threads != torch.get_num_threads():
            torch.set_num_threads(threads)
        with torch.inference_mode(), torch.autocast(self._hardware.device.type, enabled=False):
            batches = planes.split(self._points // planes[0, 0].numel())
            parts = [self._network.outputs(self._hardware.planes(batch)) for batch in batches]
            return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def network_evaluator(
    network: Network, hardware: Hardware, symmetries: int = 1, fill_eyes: bool = True
) -> NetworkEvaluator:
    """Return a callable that evaluates batches of positions with this network.

    It runs in Keima's C++ code, which is faster, if that supports the network and the hardware, and
    otherwise in torch. It has its own copy of the weights, so further training does not change it.
    """
    description = network.description
    backend: Backend
    if hardware.suits_the_core and suits_the_core(description):
        threads = hardware.threads or torch.get_num_threads()
        backend = CoreBackend(description, network.weights(), threads, hardware.quantises)
    else:
        backend = TorchBackend(network, hardware)
    return NetworkEvaluator(description, backend, symmetries, fill_eyes)
