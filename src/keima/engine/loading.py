"""A workspace's models, as the parts of a search."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from keima.base.errors import KeimaError
from keima.base.settings import Resources
from keima.engine.session import Device, LoadedModels
from keima.games.chess_shogi import KINDS, Position
from keima.go import Game
from keima.networks.model_files import describe
from keima.networks.rollout import RolloutPolicy
from keima.players.player import Player
from keima.players.policy import after_state_player
from keima.pretrained.model_paths import shipped_models
from keima.search.zero import Judge

if TYPE_CHECKING:
    from keima.networks.hardware import Hardware


@cache
def load_models(out: Path, uses: str, priors: str, devices: str, threads: int) -> LoadedModels:
    """With rollouts alone, it loads no torch."""
    rollout = RolloutPolicy.load(out / "rollout-policy")
    policy = out / f"{priors}-policy" if "p" in uses else None
    value = out / "value" if "v" in uses else None
    if not (network := policy or value):
        return LoadedModels(rollout)

    size, own = describe(network).size, max(threads - 1, 1)
    loaded = [_device(_hardware(name, own), policy, value, size) for name in devices.split("+")]
    return LoadedModels(rollout, loaded, size, describe(value).komi if value else None)


@cache
def load_zero(model: Path, devices: str, threads: int, symmetries: int) -> LoadedModels:
    from keima.networks.zero import ZeroJudge, ZeroNetwork

    network = ZeroNetwork.load(model)
    size, komi = network.description.size, network.description.komi
    judge = ZeroJudge(network, _one_device(devices, threads), symmetries, fill_eyes=False)
    judge([Game(size)], np.zeros(1, np.uint64))  # the first call is slow
    rollout = RolloutPolicy.load(shipped_models(size) / "rollout-policy")
    return LoadedModels(rollout, size=size, value_komi=komi, judge=judge)


@cache
def load_piece_judge(model: Path, devices: str, threads: int) -> Judge[Position]:
    from keima.networks.pieces import PieceJudge
    from keima.networks.zero import ZeroNetwork

    network = ZeroNetwork.load(model)
    judge = PieceJudge(network, _one_device(devices, threads))
    judge([KINDS[network.description.game]()], np.zeros(1, np.uint64))
    return judge


def load_after_state_player(out: Path, devices: str, threads: int) -> Player:
    from keima.networks.inference import Inference
    from keima.networks.networks import ValueNetwork

    return after_state_player(
        Inference(ValueNetwork.load(out / "value"), _hardware(devices, threads))
    )


def _one_device(devices: str, threads: int) -> "Hardware":
    if "+" in devices:
        raise KeimaError("zero searches on one device. Name only one.")
    return _hardware(devices, threads)


def _hardware(name: str, threads: int) -> "Hardware":
    import torch

    from keima.networks.hardware import Hardware

    kind, _, index = name.partition(":")
    if kind not in ("auto", "cpu", "cuda", "mps") or not (index.isdecimal() or not index):
        raise KeimaError(f"There is no device {name!r}. Write cpu, mps, or cuda:0+cuda:1.")
    chosen = Hardware.choose(Resources.model_validate({"device": kind}))
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise KeimaError(f"torch finds no device {name}. It finds {torch.cuda.device_count()}.")
    return Hardware(torch.device(name) if kind == "cuda" else chosen.device, chosen.dtype, threads)


def _device(hardware: "Hardware", policy: Path | None, value: Path | None, size: int) -> Device:
    from keima.go.planes import VALUE_PLANES
    from keima.networks.inference import Inference
    from keima.networks.networks import PolicyNetwork, ValueNetwork

    networks = {}
    if policy:
        networks[False] = Inference(PolicyNetwork.load(policy, size), hardware)
    if value:
        networks[True] = Inference(ValueNetwork.load(value, size), hardware)

    def evaluate(is_value: bool, planes: NDArray[np.uint8]) -> NDArray[np.float32]:
        return networks[is_value].read(planes.transpose(0, 3, 1, 2)).ravel()

    for is_value in networks:  # the first call is slow, and must not be on the clock
        evaluate(is_value, np.zeros((1, size, size, VALUE_PLANES), np.uint8))
    return evaluate
