"""Loading stored models onto devices for a bot. Torch is imported only where it is needed."""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keima.base.errors import KeimaError
from keima.base.settings import Resources
from keima.games import find_game
from keima.go import MAX_SIZE
from keima.models.model_paths import is_one_model, shipped_models
from keima.networks.core_backend import CoreBackend, suits_the_core
from keima.networks.cuda import driver_cuda
from keima.networks.evaluator import Evaluator
from keima.networks.inference import NetworkEvaluator, averaged
from keima.networks.model_files import describe, read_model, refuse_damaged
from keima.networks.rollout import RolloutPolicy
from keima.players.engine.analysis_engine import shared_engine
from keima.players.engine.go_session import LoadedModels
from keima.players.engine.settings import EngineSettings
from keima.search.interface import Evaluators

if TYPE_CHECKING:
    from keima.networks.hardware import Hardware

_load_rollout = cache(RolloutPolicy.load)


def load_go_models(out: Path, settings: EngineSettings) -> LoadedModels:
    return (load_zero if is_one_model(out) else load_models)(out, settings)


def load_models(out: Path, settings: EngineSettings) -> LoadedModels:
    """Load the 2016 paper's separate models from a workspace's `out` folder.

    The networks get one thread fewer than the search, which leaves one for the rollouts.
    """
    rollout = _load_rollout(out / "rollout-policy")
    policy = out / f"{settings.priors}-policy" if "p" in settings.uses else None
    value = out / "value" if "v" in settings.uses else None
    if not (network := policy or value):
        return LoadedModels(rollout)

    size, threads = describe(network).size, max(settings.threads - 1, 1)

    def load(model: Path | None, device: str) -> Evaluator[Any] | None:
        options = (threads, settings.symmetries, True, settings.ensemble, size)
        return load_network(model, device, *options) if model else None

    devices = [Evaluators(load(policy, d), load(value, d)) for d in settings.devices.split("+")]
    return LoadedModels(rollout, devices, size, describe(value).komi if value else None)


def load_zero(model: Path, settings: EngineSettings) -> LoadedModels:
    """Load a policy-value network for Go, with the pretrained rollout policy.

    The rollout policy finds dead stones. The search uses it only if `rollout_share` is above 0.
    """
    description, options = describe(model), (settings.threads, settings.symmetries)
    devices = [
        Evaluators.of(load_network(model, device, *options, settings.fill_eyes, settings.ensemble))
        for device in settings.devices.split("+")
    ]
    rollout = _load_rollout(shipped_models(description.size) / "rollout-policy")
    models = LoadedModels(rollout, devices, predicts_score=description.head == "score")
    if description.fits_any_board:
        return models
    return replace(models, size=description.size, value_komi=description.komi)


def load_engine(command: str, patience: float) -> LoadedModels:
    """Return models that use an external analysis engine in place of a network.

    The pretrained rollout policy finds dead stones.
    """
    engine = shared_engine(command, patience)
    rollout = _load_rollout(shipped_models(MAX_SIZE) / "rollout-policy")
    return LoadedModels(rollout, [Evaluators.of(engine)], predicts_score=True)


@cache
def load_network(
    model: Path,
    device: str,
    threads: int,
    symmetries: int = 1,
    fill_eyes: bool = True,
    ensemble: int = 1,
    size: int | None = None,
) -> Evaluator[Any]:
    # In a workspace's `out`, a folder's name says which kind of network it must hold.
    kind, count = (
        model.name.split("-")[-1] if size else "zero",
        ensemble if ensemble > 1 else symmetries,
    )
    description, weights = read_model(model, kind, size)
    precision = Resources().chosen_precision()
    if _is_cpu(device) and precision != "bf16" and suits_the_core(description):
        with refuse_damaged(model):
            backend = CoreBackend(description, weights, threads, precision == "auto")
        evaluator = NetworkEvaluator(description, backend, count, fill_eyes)
    else:
        from keima.networks.networks import PolicyNetwork, ValueNetwork
        from keima.networks.torch_backend import network_evaluator
        from keima.networks.zero import ZeroNetwork

        kinds: dict[str, Any] = {
            "value": ValueNetwork,
            "policy": PolicyNetwork,
            "zero": ZeroNetwork,
        }
        network = kinds[kind].load(model, size)
        evaluator = network_evaluator(network, _hardware(device, threads), count, fill_eyes)
    # The first call is slow, so make it now, before any clock is running.
    evaluator([find_game(description.game).new_state(description.size, 0)])
    return averaged(evaluator) if ensemble > 1 else evaluator


def _is_cpu(device: str) -> bool:
    """Return whether `device` is surely the CPU, without importing torch, which takes a second."""
    may_have_gpu = sys.platform == "darwin" or driver_cuda() or Path("/dev/kfd").exists()  # ROCm
    return device == "cpu" or (device == "auto" and not may_have_gpu)


def _hardware(name: str, threads: int) -> "Hardware":
    import torch

    from keima.networks.hardware import Hardware

    kind, _, index = name.partition(":")
    if "+" in name:
        raise KeimaError("This player uses one device. Name only one.")
    if kind not in ("auto", "cpu", "cuda", "mps") or not (index.isdecimal() or not index):
        raise KeimaError(f"There is no device {name!r}. Write cpu, mps, or cuda:0+cuda:1.")
    chosen = Hardware.choose(Resources.model_validate({"device": kind}))
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise KeimaError(f"torch finds no device {name}. It finds {torch.cuda.device_count()}.")
    return Hardware(torch.device(name) if kind == "cuda" else chosen.device, chosen.dtype, threads)
