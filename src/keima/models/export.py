"""Exporting a network as an ONNX file."""

import copy
import logging
import warnings
from collections.abc import Mapping
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from keima.base.errors import KeimaError
from keima.base.files import atomic_write, path_digest
from keima.base.seeds import stream
from keima.games import find_game
from keima.go import MAX_SIZE, MIN_SIZE
from keima.models.loading import load_network
from keima.models.standalone.predict import TOLERANCE, difference
from keima.networks.encoders import encoder_name
from keima.networks.inference import check_finite
from keima.networks.model_files import WEIGHTS, Description, describe
from keima.networks.networks import Network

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


def export_onnx(folder: Path, file: Path, names: Mapping[str, str]) -> float:
    """Export the network in `folder` as an ONNX file, if ONNX Runtime's outputs agree with torch's.

    Return the largest difference between the two on some test positions. `names` may give the
    model's `name` and its MLflow `version`, for the file's metadata.
    """
    network = load_network(folder)
    if not (find_spec("onnxruntime") and find_spec("onnxscript")):
        raise KeimaError("Exporting needs ONNX. Install Keima's extra: pip install '.[onnx]'.")
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    if file.is_dir():
        raise KeimaError(f"{file} is a folder. Name a file, such as {file / 'model.onnx'}.")
    described, module = network.description, _Exported(network).eval()
    example = _inputs(network, *_examples(network, described.size, count=2))
    check_finite(torch_outputs(network, *_examples(network, described.size)))
    batch, size = torch.export.Dim("batch"), torch.export.Dim("size", min=MIN_SIZE, max=MAX_SIZE)
    shapes: dict[str, Any] = {name: {0: batch} for name in example}
    shapes["planes"] |= {2: size, 3: size} if described.fits_any_board else {}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with atomic_write(file) as draft, warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module, kwargs=example, output_names=module.names, dynamic_shapes=shapes, verbose=False
        )
        assert program
        # Torch notes a stack trace on each node, with the paths of this machine.
        ClearMetadataAndDocStringPass()(program.model)
        program.model.metadata_props.update(graph_metadata(folder, names))
        program.save(draft, external_data=False)
        largest = max(_difference(network, draft, size) for size in checked_sizes(described))
        if not largest <= TOLERANCE:
            raise KeimaError(f"ONNX differs from torch by {largest:.2g}, so no file is written.")
    return largest


def graph_metadata(folder: Path, names: Mapping[str, str]) -> dict[str, str]:
    """Return the metadata to store in the ONNX file of the network in `folder`.

    It includes the game, the board sizes, the architecture and a hash of the weights. `names` has
    the model's `name`, and its `version` in MLflow, where those are known. Neither may be a path.
    """
    described = describe(folder)
    assert described.architecture
    shape, sizes = described.architecture, checked_sizes(described)
    facts = {
        **names,
        "keima": version("keima"),
        "game": described.game,
        "kind": described.kind,
        "trunk": f"{shape.trunk}, depth {shape.depth}, width {shape.width}",
        "encoder": encoder_name(described),
        "planes": shape.planes,
        "size": described.size,
        "min_size": min(sizes),
        "max_size": max(sizes),
        "komi": described.komi,
        "even_games_only": str(described.knows_only_even_games).lower(),
        "weights": path_digest(folder / WEIGHTS),
        "data": described.data,
        "start": described.start,
    }
    return {key: str(fact) for key, fact in facts.items() if fact not in (None, "")}


def checked_sizes(description: Description) -> tuple[int, ...]:
    """Return the board sizes on which to test an exported network.

    They include the smallest and the largest size that the network accepts.
    """
    return (MIN_SIZE, 9, MAX_SIZE) if description.fits_any_board else (description.size,)


def torch_outputs(
    network: Network, planes: NDArray[Any], komi: NDArray[Any]
) -> dict[str, NDArray[np.float32]]:
    """Run a network in torch, and return by name the outputs that its ONNX export should match.

    `komi` has a number for each position. It is used only if the network predicts the score.
    """
    module = _Exported(network).eval()
    with torch.no_grad():
        outputs = module(**_inputs(network, planes, komi))
    return {name: output.numpy() for name, output in zip(module.names, outputs, strict=True)}


def _examples(
    network: Network, size: int, count: int = _POSITIONS
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the input planes of `count` test positions, and an array with a komi for each.

    The positions come from random play, and each is further into its game than the one before.
    """
    game, rng = find_game(network.description.game), stream(0, "export")
    states = [game.new_state(size, 0) for _ in range(count)]
    for number, state in enumerate(states):
        while len(state.actions) < number * size // 4 and not state.is_over:
            state.play(game.random_action(state, rng))
    return network.encoder(states, np.zeros(count, np.uint8)), np.linspace(-7.5, 7.5, count)


def _inputs(network: Network, planes: NDArray[Any], komi: NDArray[Any]) -> dict[str, Tensor]:
    """Return the inputs of the exported network by name: `planes`, and `komi` if it needs one."""
    arrays = {"planes": planes}
    if network.description.head == "score":
        arrays["komi"] = komi
    return {name: torch.from_numpy(each).float().contiguous() for name, each in arrays.items()}


def _difference(network: Network, file: Path, size: int) -> float:
    """Return the largest difference between the outputs of torch and of ONNX Runtime."""
    import onnxruntime

    examples = _examples(network, size)
    ours, inputs = torch_outputs(network, *examples), _inputs(network, *examples)
    session = onnxruntime.InferenceSession(file.read_bytes(), providers=["CPUExecutionProvider"])
    theirs = session.run(list(ours), {name: each.numpy() for name, each in inputs.items()})
    return float(np.max(list(map(difference, ours.values(), theirs))))
