"""Evaluators: a batch of states to a policy, a value, ownership and a score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from keima.go import BLACK, Game
from keima.go.planes import encode
from keima.networks.hardware import Hardware
from keima.networks.heads import ownership_of
from keima.networks.inference import TorchBackend
from keima.networks.zero import ZeroNetwork

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class NetOutput:
    policy: Floats
    value: Floats
    ownership: Floats
    score: Floats


class NetworkEvaluator:
    def __init__(self, network: ZeroNetwork, hardware: Hardware) -> None:
        self._backend = TorchBackend(network, hardware)

    def __call__(self, games: Sequence[Game]) -> NetOutput:
        batches = self._backend(encode(games))
        policy = torch.cat([b[0] for b in batches]).cpu()
        ownership = ownership_of(torch.cat([b[1][0] for b in batches])).cpu()
        scale = torch.cat([b[1][1] for b in batches]).cpu()
        komis = torch.tensor([g.komi if g.to_move == BLACK else -g.komi for g in games])
        score = ownership.sum(1) - komis
        value = (score / scale / 2).tanh()
        return NetOutput(policy.numpy(), value.numpy(), ownership.numpy(), score.numpy())
