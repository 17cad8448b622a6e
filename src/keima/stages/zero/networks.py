"""Creating and loading the networks of AlphaGo Zero's pipeline, and evaluators for them."""

from pathlib import Path
from typing import TYPE_CHECKING

from keima.base.errors import KeimaError
from keima.go.symmetry import SYMMETRIES
from keima.networks.hardware import Hardware
from keima.networks.inference import NetworkEvaluator
from keima.networks.torch_backend import network_evaluator
from keima.networks.zero import ZeroNetwork

if TYPE_CHECKING:
    from keima.stages.recipe import Recipe


def new_network(recipe: "Recipe") -> ZeroNetwork:
    zero = recipe.zero
    return ZeroNetwork.new(zero.network, zero.size, recipe.komi, recipe.seed, zero.spec.name)


def load_start(recipe: "Recipe", model: Path) -> ZeroNetwork:
    """Load the model that self-play starts from.

    The model keeps its own architecture, so the `zero.network` settings are ignored.
    """
    zero = recipe.zero
    network = ZeroNetwork.load(model, zero.size if zero.game == "go" else None)
    if (game := network.description.game) != zero.spec.name:
        raise KeimaError(f"{model} is a model for {game}. Name one for {zero.spec.name}.")
    if zero.search.score_weight and network.description.head != "score":
        raise KeimaError(f"{model} does not predict the score. Set zero.search.score_weight to 0.")
    if game == "go":
        network.annotate(size=zero.size, komi=recipe.komi)
    return network


def load_evaluator(recipe: "Recipe", model: Path) -> NetworkEvaluator:
    zero, hardware = recipe.zero, Hardware.for_play(recipe.resources)
    symmetries = SYMMETRIES if zero.symmetries else 1
    return network_evaluator(ZeroNetwork.load(model), hardware, symmetries, zero.search.fill_eyes)
