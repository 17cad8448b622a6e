"""The experiments from the AlphaGo papers that `keima experiment` can repeat, by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from keima.pipeline.experiments import paper
from keima.pipeline.experiments.pool import Arm
from keima.pipeline.experiments.value_error import value_error
from keima.stages.recipe import Recipe
from keima.stages.report.results import Results


@dataclass(frozen=True)
class Experiment:
    """An experiment from an AlphaGo paper: the runs to train, and how to measure them."""

    graph: str
    until: str
    """The last stage that the experiment needs."""
    measure: Callable[[Recipe, Mapping[str, Arm], paper.Budget], Results]
    arms: Callable[[Recipe], dict[str, dict[str, Any]]] = lambda recipe: {recipe.name: {}}
    """A function from the base settings to the variants (arms) that the experiment trains.

    Its result maps each variant's name to the settings that the variant changes. By default there
    is one variant, with no changes.
    """


EXPERIMENTS = {
    "networks": Experiment("alphago", "sl-policy", paper.networks, paper.network_arms),
    "value-error": Experiment("alphago", "value", value_error),
    "variants": Experiment("alphago", "value", paper.variants),
    "threads": Experiment("alphago", "value", paper.threads),
    "architectures": Experiment("zero", "zero-start", paper.architectures, paper.architecture_arms),
}
