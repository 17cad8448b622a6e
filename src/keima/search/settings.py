"""The settings of the search."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from keima.base.settings import Settings, Share


class SearchSettings(Settings):
    simulations: PositiveInt = 10_000
    """For each move. The paper gives a time instead: 5 seconds."""
    exploration: NonNegativeFloat = 5.0
    """c_puct. Paper: 5."""
    mixing: Share = 0.5
    """Lambda: the rollouts' share of a value, for players that have both. Paper: 0.5."""
    virtual_loss: NonNegativeInt = 3
    """Lost games that stand in for each simulation in flight. Paper: 3."""
    expansion_threshold: NonNegativeInt = 40
    """Visits that a leaf needs before it gets children. Paper: 40."""
    priors: Literal["sl", "rl"] = "sl"
    """The network that gives the priors. Paper: sl."""
    prior_temperature: PositiveFloat = 0.67
    """Beta: the network's logits are divided by it. Paper: 0.67."""
    leaves_per_batch: PositiveInt = 8
    """Leaves taken from each tree before any is evaluated. The paper has 40 threads instead."""
