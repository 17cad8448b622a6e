"""Inference of the pretrained policy-value network on one core: each backend beside torch's.

    python benchmarks/inference.py

A batch of 8 is a search's, and one of 64 is self-play's. The error is in a logit, beside torch's.
"""

import tempfile
from collections.abc import Callable
from functools import partial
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


def positions(network: ZeroNetwork, size: int) -> Any:
    """The planes of 64 positions of one game."""
    game, player = Game(size), PolicyPlayer(network_evaluator(network, _CPU))
    rng, games = np.random.default_rng(0), list[Game]()
    while len(games) < 64:
        for _ in range(size**2 // 80):
            game = game.after(player.choose([game], [rng]))
        games.append(game)
    return network.encoder.encode(games)


def onnx_backends(network: ZeroNetwork, planes: Any, folder: Path) -> dict[str, Callable[..., Any]]:
    import onnxruntime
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
    (settings := onnxruntime.SessionOptions()).intra_op_num_threads = 1

    def run(session: Any, batch: Any) -> dict[str, Any]:
        return {"policy": session.run(None, {"planes": batch.astype(np.float32, order="C")})[0]}

    return {
        f"ONNX Runtime, {name}": partial(run, onnxruntime.InferenceSession(file, settings))
        for name, file in files.items()
    }


def main() -> None:
    turn_off_telemetry()
    use_one_core()
    network = ZeroNetwork.load(SHIPPED_POLICY_VALUE)
    reference, parts = TorchBackend(network, _CPU), (network.description, network.weights())
    for size in (19, 9):
        planes = positions(network, size)
        with tempfile.TemporaryDirectory() as folder:
            backends = onnx_backends(network, planes, Path(folder))
        backends["The core, fp32"] = CoreBackend(*parts)
        backends["The core, int16"] = CoreBackend(*parts, quantises=True)
        for name, backend in backends.items():
            error = np.abs(backend(planes)["policy"] - reference(planes)["policy"]).mean()
            for batch in (8, 64):
                ours, theirs = (
                    partial(rate, batch, partial(each, planes[:batch]), 128 // batch)
                    for each in (backend, reference)
                )
                what = f"{size}x{size}, {batch} at a time. {name} (mean error {error:.4f})"
                compare(what, ours, "torch", theirs)


if __name__ == "__main__":
    main()
