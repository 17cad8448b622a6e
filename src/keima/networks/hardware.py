"""The choice of the device and the number format that networks compute in."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from keima.base.errors import KeimaError
from keima.base.progress import note_once
from keima.base.settings import Resources
from keima.networks.cuda import has_usable_cuda, why_no_cuda

_MOST_WORKERS_PER_GPU = 16  # each takes GPU memory, and more would not keep the GPU busier
_IS_USABLE: dict[str, Callable[[], bool]] = {
    "cuda": has_usable_cuda,
    "mps": torch.mps.is_available,
    "cpu": lambda: True,
}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    threads: int | None = None
    """The number of threads for CPU inference. None keeps torch's process-wide setting."""
    quantises: bool = False
    """Whether CPU inference in Keima's C++ code may multiply 16-bit integers instead of floats."""

    @classmethod
    def for_play(cls, resources: Resources) -> Self:
        """Choose the hardware for playing games, which tolerate a small error in each evaluation.

        Inference in 16-bit integers is allowed, unless `resources` asks for a specific precision.
        """
        return replace(cls.choose(resources), quantises=resources.chosen_precision() == "auto")

    @classmethod
    def choose(cls, resources: Resources) -> Self:
        kind: str = resources.device
        if kind == "auto":
            kind = next(name for name, is_usable in _IS_USABLE.items() if is_usable())
            if kind == "cpu" and torch.cuda.is_available():
                note_once(f"The networks run on the CPU. {why_no_cuda()}")
        elif not _IS_USABLE[kind]():
            cause = why_no_cuda() if kind == "cuda" else "Set resources.device to auto."
            raise KeimaError(f"torch can use no {kind} device. {cause}")
        precision = resources.chosen_precision()
        bf16 = _has_bf16(kind) if precision == "auto" else precision == "bf16"
        rank = os.environ.get("LOCAL_RANK")  # a rank may play games before Lightning picks its GPU
        device = torch.device(kind, int(rank)) if kind == "cuda" and rank else torch.device(kind)
        return cls(device, torch.bfloat16 if bf16 else torch.float32)

    @property
    def suits_the_core(self) -> bool:
        return self.device.type == "cpu" and self.dtype == torch.float32

    def send(self, tensor: Tensor) -> Tensor:
        """Copy a tensor to the device, without waiting for the work that is queued there."""
        if self.device.type == "cuda" and tensor.is_cpu:
            tensor = tensor.pin_memory()
        return tensor.to(self.device, non_blocking=self.device.type == "cuda")

    def planes(self, encoded: Tensor) -> Tensor:
        """Copy a network's input planes to the device, and convert them to `dtype` there.

        They are transferred in their own smaller type, and keep their channels-last layout.
        """
        return self.send(encoded).to(self.dtype)


def game_workers(resources: Resources, ranks: int = 1) -> int:
    """Return how many game-playing worker processes each training process should start.

    `ranks` is the number of training processes that share this machine's cores.
    """
    workers = max(resources.core_count() // ranks, 1)
    is_capped = not resources.cores and Hardware.choose(resources).device.type != "cpu"
    return min(workers, _MOST_WORKERS_PER_GPU) if is_capped else workers


def _has_bf16(kind: str) -> bool:
    """Return whether this kind of device has bf16 hardware that is worth using.

    Emulated bf16 is slower than fp32. Among CPUs, only those with matrix units (AMX) are faster in
    bf16 than Keima's C++ convolutions are in fp32.
    """
    if kind == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return kind == "cpu" and bool(torch.cpu.get_capabilities().get("amx_bf16"))
