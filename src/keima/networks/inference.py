"""Networks as functions of games."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from keima.go import Game
from keima.go.planes import encode
from keima.go.symmetry import SYMMETRIES, action_images
from keima.networks.convolution import Convolution
from keima.networks.hardware import Hardware
from keima.networks.networks import Network
from keima.networks.trunks import NormedConvolution

# On a CPU, larger batches leave the cache and run slower.
_POINTS_PER_THREAD = 6_000
_POINTS_PER_GPU_BATCH = 400_000


class TorchBackend:
    """Inference with torch, on a copy of a network. Calling it gives the outputs of each batch."""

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

    def __call__(self, planes: NDArray[Any]) -> list[Any]:
        return self.forward(torch.from_numpy(planes))

    def forward(self, planes: torch.Tensor) -> list[Any]:
        if (threads := self._hardware.threads) and threads != torch.get_num_threads():
            torch.set_num_threads(threads)
        with torch.inference_mode(), torch.autocast(self._hardware.device.type, enabled=False):
            batches = planes.split(self._points // planes[0, 0].numel())
            return [self._network(self._hardware.planes(batch)) for batch in batches]


class Inference:
    """A frozen policy or value network. Calling it gives [game, point] logits or [game] values.

    With several symmetries it averages the probabilities, or the values, over the first so many.
    """

    def __init__(self, network: Network, hardware: Hardware, symmetries: int = 1) -> None:
        if not 1 <= symmetries <= SYMMETRIES:
            raise ValueError(f"symmetries must be from 1 to {SYMMETRIES}")
        self.description = network.description
        self._symmetries = symmetries
        self._planes = network.architecture.planes
        self._network = TorchBackend(network, hardware)

    def __call__(self, games: Sequence[Game]) -> NDArray[np.float32]:
        size = self.description.size
        if games[0].size != size:
            raise ValueError(f"a network for {size}x{size} cannot read a board of {games[0].size}")
        if self._symmetries == 1:
            return self._run(games, 0).numpy()
        outputs = [self._run(games, symmetry) for symmetry in range(self._symmetries)]
        if self.description.kind == "value":
            return torch.stack(outputs).mean(0).numpy()
        images = torch.tensor(action_images(size)[:, :-1])
        turned_back = [logits[:, image] for logits, image in zip(outputs, images, strict=False)]
        return torch.stack(turned_back).log_softmax(2).logsumexp(0).numpy()

    def read(self, planes: NDArray[np.uint8]) -> NDArray[np.float32]:
        """For positions that are encoded already, with at least the planes that it reads."""
        return torch.cat(self._network(planes[:, : self._planes])).cpu().numpy()

    def _run(self, games: Sequence[Game], symmetry: int) -> torch.Tensor:
        return torch.cat(self._network(encode(games, self._planes, symmetry))).cpu()
