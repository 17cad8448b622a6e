"""A stored network, as the recipe's searches use it."""

from pathlib import Path
from typing import Any

from keima.go.symmetry import SYMMETRIES
from keima.networks.hardware import Hardware
from keima.networks.pieces import PieceJudge
from keima.networks.zero import ZeroJudge, ZeroNetwork
from keima.search.zero import Judge
from keima.stages.job import Job


def load_judge(job: Job, model: Path) -> Judge[Any]:
    settings, hardware = job.recipe.zero, Hardware.choose(job.recipe.resources)
    if settings.game != "go":
        return PieceJudge(ZeroNetwork.load(model), hardware)
    symmetries = SYMMETRIES if settings.symmetries else 1
    return ZeroJudge(ZeroNetwork.load(model), hardware, symmetries, settings.search.fill_eyes)
