"""Exporting a network as an ONNX file."""

import copy
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from keima.base.errors import KeimaError
from keima.base.files import atomic_write
from keima.base.seeds import stream
from keima.games import find_game
from keima.go import MAX_SIZE, MIN_SIZE
from keima.models.loading import load_network
from keima.networks.networks import Network

_TOLERANCE = 1e-3
_POSITIONS = 16


class _Exported(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)
        self.names = [name for name in network.description.outputs if name != "move"]

    def forward(self, planes: Tensor, komi: Tensor | None = None) -> tuple[Tensor, ...]:
        outputs = self.network.outputs(planes)
        if komi is not None:
            outputs["score"] = outputs["ownership"].sum(1) - komi
            outputs["value"] = (outputs["score"] / outputs["scale"] / 2).tanh()
        return tuple(outputs[name] for name in self.names)


def export_onnx(folder: Path, file: Path) -> float:
    """Export the network in `folder` to ONNX, and return its largest difference from torch.

    The file is written only if ONNX Runtime agrees with torch.
    """
    network = load_network(folder)
    if not (find_spec("onnxruntime") and find_spec("onnxscript")):
        raise KeimaError("Exporting needs ONNX. Install Keima's extra: pip install '.[onnx]'.")
    if file.is_dir():
        raise KeimaError(f"{file} is a folder. Name a file, such as {file / 'model.onnx'}.")
    described, module = network.description, _Exported(network).eval()
    example = _inputs(network, described.size, count=2)
    batch, size = torch.export.Dim("batch"), torch.export.Dim("size", min=MIN_SIZE, max=MAX_SIZE)
    shapes: dict[str, Any] = {name: {0: batch} for name in example}
    shapes["planes"] |= {2: size, 3: size} if described.fits_any_board else {}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with atomic_write(file) as draft, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            kwargs=example,
            f=draft,
            output_names=module.names,
            dynamic_shapes=shapes,
            external_data=False,
            verbose=False,
        )
        sizes = (MIN_SIZE, 9, MAX_SIZE) if described.fits_any_board else (described.size,)
        difference = max(_difference(module, draft, size) for size in sizes)
        if not difference <= _TOLERANCE:
            raise KeimaError(f"ONNX differs from torch by {difference:.2g}, so no file is written.")
    return difference


def _inputs(network: Network, size: int, count: int = _POSITIONS) -> dict[str, Tensor]:
    """Return example inputs: positions after increasing numbers of random moves."""
    game, rng = find_game(network.description.game), stream(0, "export")
    states = [game.new_state(size, 0) for _ in range(count)]
    for number, state in enumerate(states):
        while len(state.actions) < number * size // 4 and not state.is_over:
            state.play(game.random_action(state, rng))
    planes = network.encoder(states, np.zeros(count, np.uint8))
    inputs = {"planes": torch.from_numpy(planes).float().contiguous()}
    komi = {"komi": torch.linspace(-7.5, 7.5, count)}
    return inputs | komi if network.description.head == "score" else inputs


def _difference(module: _Exported, file: Path, size: int) -> float:
    """Return the largest difference between the outputs of torch and of ONNX Runtime.

    The difference is absolute for outputs smaller than 1, and relative for larger ones.
    """
    import onnxruntime

    inputs = _inputs(module.network, size)
    session = onnxruntime.InferenceSession(file.read_bytes(), providers=["CPUExecutionProvider"])
    theirs = session.run(module.names, {name: each.numpy() for name, each in inputs.items()})
    with torch.no_grad():
        ours = [output.numpy() for output in module(**inputs)]
    errors = (abs(a - b) / np.maximum(abs(a), 1) for a, b in zip(ours, theirs, strict=True))
    return float(np.max([each.max() for each in errors]))
