"""The settings of a search."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from keima.base.settings import Count, Settings, Share, Total

# The upper limits keep the search's 32-bit numbers from overflowing.
Weight = Annotated[float, Field(ge=0, le=1e9)]
VirtualLoss = Annotated[int, Field(ge=0, le=10_000)]


class SearchSettings(Settings):
    simulations: Total = 10_000
    """The number of simulations for each move. The paper gives a time instead: 5 seconds."""
    exploration: Weight = 5.0
    """The exploration constant, c_puct. Paper: 5."""
    mixing: Share = 0.5
    """The weight of rollouts against the value network in a leaf's value (lambda). Paper: 0.5."""
    virtual_loss: VirtualLoss = 3
    """How many losses an unfinished simulation counts as, to steer others elsewhere. Paper: 3."""
    expansion_threshold: Annotated[int, Field(ge=0, le=10**9)] = 40
    """The number of visits that a leaf needs before it gets children. Paper: 40."""
    priors: Literal["sl", "rl"] = "sl"
    """The policy network that gives the search's priors: supervised (`sl`) or `rl`. Paper: sl."""
    prior_temperature: Annotated[float, Field(ge=1e-6, le=1e6)] = 0.67
    """The softmax temperature, beta, that divides the policy network's logits. Paper: 0.67."""
    leaves_per_batch: Annotated[int, Field(ge=1, le=100_000)] = 8
    """How many leaves a `puct` search selects and then evaluates as one batch. AlphaGo Zero: 8."""
    method: Literal["puct", "gumbel"] = "puct"
    """The search method: `puct`, or `gumbel`, which needs far fewer simulations. Paper: puct."""
    exploration_base: PositiveFloat | None = None
    """If set, ln((1 + visits + this) / this) is added to c_puct. Paper: null; AlphaZero: 19,652."""
    untried_value: Literal["zero", "parent"] = "parent"
    """The value that the search assumes for an unvisited move: `zero`, or its `parent` node's."""
    untried_reduction: Weight = 0.0
    """An unvisited move's value drops by this times sqrt(visited moves' total prior). Paper: 0."""
    considered: Count = 16
    """The most moves at the root that a `gumbel` search considers. The Gumbel paper: 16."""
    value_scale: Weight = 1.0
    """How much a `gumbel` search weighs values against priors (c_scale). The Gumbel paper: 1."""
    # No network of 2016 predicts the score, so recipes do not show this.
    score_weight: Annotated[float, Field(ge=0, le=0)] = Field(0.0, exclude=True)


class ZeroSearchSettings(SearchSettings):
    """The search settings with AlphaGo Zero's defaults, and the noise of its self-play."""

    simulations: Total = 1_600
    """The number of simulations for each move. Paper: 1,600; AlphaZero: 800."""
    exploration: Weight = 1.5
    """The exploration constant, c_puct. The paper does not give it; AlphaZero: 1.25."""
    virtual_loss: VirtualLoss = 1
    """How many losses an unfinished simulation counts as, to steer other simulations elsewhere."""
    untried_value: Literal["zero", "parent"] = "zero"
    """The value assumed for an unvisited move: `zero`, or its `parent` node's. Paper: zero."""
    noise_alpha: PositiveFloat = 0.03
    """The alpha of the Dirichlet noise in the root's priors, in `puct` self-play. Paper: 0.03."""
    noise_share: Share = 0.25
    """The weight of the Dirichlet noise in the root's priors, in `puct` self-play. Paper: 0.25."""
    fill_eyes: bool = True
    """Whether the search considers moves that fill the player's own eyes. Paper: true."""
    score_weight: Weight = 0.0
    """How much `puct` values the lead that a `score` head predicts, if a win is 1. Paper: 0."""

    # One network and no rollouts leave no choice in these, so recipes do not show them.
    mixing: Literal[0] = Field(0, exclude=True)
    expansion_threshold: Literal[0] = Field(0, exclude=True)
    priors: Literal["sl"] = Field("sl", exclude=True)
    prior_temperature: Literal[1] = Field(1, exclude=True)
