"""The networks of a Zero recipe: a new one, and a stored one as its searches use it."""

from pathlib import Path
from typing import TYPE_CHECKING

from keima.go.symmetry import SYMMETRIES
from keima.networks.hardware import Hardware
from keima.networks.inference import NetworkEvaluator
from keima.networks.zero import ZeroNetwork

if TYPE_CHECKING:
    from keima.config.recipe import Recipe


def new_network(recipe: "Recipe") -> ZeroNetwork:
    zero = recipe.zero
    return ZeroNetwork.new(zero.network, zero.size, recipe.komi, recipe.seed, zero.spec.name)


def load_evaluator(recipe: "Recipe", model: Path) -> NetworkEvaluator:
    zero, hardware = recipe.zero, Hardware.choose(recipe.resources)
    symmetries = SYMMETRIES if zero.symmetries else 1
    return NetworkEvaluator(ZeroNetwork.load(model), hardware, symmetries, zero.search.fill_eyes)
