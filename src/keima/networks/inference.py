"""Inference: a network as an Evaluator, which is an Encoder and a Backend."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from keima.base.errors import BoardSizeError
from keima.games import find_game
from keima.games.go import GO
from keima.go import BLACK, Game, losing_ladder_moves, sensible_moves
from keima.networks.convolution import Convolution
from keima.networks.evaluator import Backend, Evaluator, Floats, NetOutput, Seeds
from keima.networks.hardware import Hardware
from keima.networks.heads import score_and_value
from keima.networks.networks import Network
from keima.networks.trunks import NormedConvolution

# On a CPU, larger batches leave the cache and run slower.
_POINTS_PER_THREAD = 6_000
_POINTS_PER_GPU_BATCH = 400_000


class TorchBackend:
    """Inference with torch, on a copy of a network."""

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


class NetworkEvaluator:
    """A state's seed picks one of the first so many symmetries.

    A policy-value network's policy rules out illegal moves and, without `fill_eyes`, own eyes.
    One for any board then rules out losing ladders too, which are longer than a search is deep.
    """

    def __init__(
        self, network: Network, hardware: Hardware, symmetries: int = 1, fill_eyes: bool = True
    ) -> None:
        self.description = network.description
        self.backend: Backend = TorchBackend(network, hardware)
        self._encoder, self._symmetries = network.encoder, symmetries
        self._game = find_game(self.description.game)
        self._mask = self._game.legal_mask
        if self._game is GO and not fill_eyes:
            moves = _sound_moves if self.description.fits_any_board else sensible_moves
            self._mask = partial(GO.legal_mask, moves=moves)

    def __call__(self, states: Sequence[Any], seeds: Seeds | None = None) -> NetOutput:
        size, own = self._game.size or states[0].size, self.description.size
        if size != own and not self.description.fits_any_board:
            raise BoardSizeError(f"a network for {own}x{own} cannot read a board of {size}")
        symmetries = np.zeros(len(states), np.uint8)
        if seeds is not None:
            symmetries = (seeds % self._symmetries).astype(np.uint8)
        outputs = self.backend(self._encoder(states, symmetries))
        if symmetries.any():
            images = self._game.action_images(size)[symmetries]
            for name in outputs.keys() & {"policy", "ownership"}:
                columns = images[:, : outputs[name].shape[1]]
                outputs[name] = np.take_along_axis(outputs[name], columns, axis=1)
        if self.description.kind == "zero":
            np.copyto(outputs["policy"], -np.inf, where=~self._mask(states, size))
        if "scale" in outputs:
            komis = [game.komi if game.to_move == BLACK else -game.komi for game in states]
            parts = outputs["ownership"], outputs.pop("scale"), np.array(komis, np.float32)
            found = score_and_value(*map(torch.from_numpy, parts))
            outputs |= {name: tensor.numpy() for name, tensor in found.items()}
        return NetOutput(**outputs)


def _sound_moves(games: Sequence[Game]) -> NDArray[np.bool_]:
    return sensible_moves(games) & ~losing_ladder_moves(games)


def averaged(
    network: Network, hardware: Hardware, symmetries: int, fill_eyes: bool = True
) -> Evaluator[Any]:
    """The mean of the probabilities, and of the other outputs, over the first so many."""
    evaluator = NetworkEvaluator(network, hardware, symmetries, fill_eyes)

    def mean(states: Sequence[Any], seeds: Seeds | None = None) -> NetOutput:
        each = [evaluator(states, np.full(len(states), n, np.uint64)) for n in range(symmetries)]
        logits = torch.from_numpy(np.stack([output.policy for output in each]))
        others = ("value", "ownership", "score")
        means = (np.mean([getattr(output, name) for output in each], axis=0) for name in others)
        return NetOutput(logits.log_softmax(-1).logsumexp(0).numpy(), *means)

    return mean if symmetries > 1 else evaluator
