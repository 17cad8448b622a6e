"""Inference of the pretrained policy-value network on one core: the core beside its peers.

    pip install openvino
    python benchmarks/inference.py

A batch of 8 is a search's, and one of 64 is self-play's. The error is in a logit, beside torch's.
"""

import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pairs import compare, rate, use_one_core

from keima.base.process import turn_off_telemetry
from keima.go import Game
from keima.models.resolve import SHIPPED_POLICY_VALUE
from keima.networks.core_backend import CoreBackend
from keima.networks.hardware import Hardware
from keima.networks.torch_backend import TorchBackend, network_evaluator
from keima.networks.zero import ZeroNetwork
from keima.players.policy import PolicyPlayer

_CPU = Hardware(torch.device("cpu"), torch.float32, threads=1)

Backend = Callable[[Any], Mapping[str, Any]]


def positions(network: ZeroNetwork, size: int) -> Any:
    """The planes of 64 positions of one game."""
    game, player = Game(size), PolicyPlayer(network_evaluator(network, _CPU))
    rng, games = np.random.default_rng(0), list[Game]()
    while len(games) < 64:
        for _ in range(size**2 // 80):
            game = game.after(player.choose([game], [rng]))
        games.append(game)
    return network.encoder.encode(games)


def export(network: ZeroNetwork, planes: Any, folder: Path) -> dict[str, Path]:
    """Write the network as ONNX files, and return them by their precision."""
    from onnxruntime import quantization

    example, batch = torch.from_numpy(planes[:2]).float(), {0: torch.export.Dim("batch")}
    files = {name: folder / f"{name}.onnx" for name in ("fp32", "int8")}
    options = {"input_names": ["planes"], "dynamic_shapes": (batch,), "verbose": False}
    torch.onnx.export(network.eval(), (example,), files["fp32"], **options)  # type: ignore[arg-type]
    batches = iter([{"planes": planes.astype(np.float32)}])
    reader = type("Reader", (), {"get_next": lambda _: next(batches, None)})()
    quantization.quantize_static(
        *files.values(),
        reader,
        op_types_to_quantize=["Conv", "Relu", "Add"],
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    return files


def onnx_runtime(file: Path) -> Backend:
    import onnxruntime

    (settings := onnxruntime.SessionOptions()).intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, settings)
    return lambda batch: {"policy": session.run(None, {"planes": batch.astype("f", order="C")})[0]}


def open_vino(file: Path, precision: str) -> Backend:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # it reports each import
    import openvino

    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": precision}
    model = openvino.Core().compile_model(file, "CPU", settings)
    return lambda batch: {"policy": model(batch.astype("f", order="C"))[0]}


def main() -> None:
    turn_off_telemetry()
    use_one_core()
    network = ZeroNetwork.load(SHIPPED_POLICY_VALUE)
    reference, parts = TorchBackend(network, _CPU), (network.description, network.weights())
    core: Backend = CoreBackend(*parts, quantises=True)
    for size in (19, 9):
        planes = positions(network, size)
        with tempfile.TemporaryDirectory() as folder:
            files = export(network, planes, Path(folder))
            peers: dict[str, Backend] = {
                "The core, fp32": CoreBackend(*parts),
                "torch, with the core's convolutions": reference,
                **{f"ONNX Runtime, {name}": onnx_runtime(file) for name, file in files.items()},
                "OpenVINO, fp32": open_vino(files["fp32"], "f32"),
                "OpenVINO, bf16": open_vino(files["fp32"], "bf16"),
                "OpenVINO, int8": open_vino(files["int8"], "f32"),
            }
        truth = reference(planes)["policy"]
        for name, backend in {"The core, int16": core, **peers}.items():
            logits = backend(planes)["policy"]
            error, same = np.abs(logits - truth).mean(), logits.argmax(1) == truth.argmax(1)
            print(f"{name}: a mean error of {error:.5f}, and {same.mean():.0%} of the top moves.")
        for (name, peer), batch in product(peers.items(), (8, 64)):
            ours, theirs = (
                partial(rate, batch, partial(each, planes[:batch]), 128 // batch)
                for each in (core, peer)
            )
            compare(f"{size}x{size}, {batch} at a time. The core, int16", ours, name, theirs)


if __name__ == "__main__":
    main()
