"""The settings of a search."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from keima.base.settings import Settings, Share


class SearchSettings(Settings):
    simulations: PositiveInt = 10_000
    """The number of simulations for each move. The paper gives a time instead: 5 seconds."""
    exploration: NonNegativeFloat = 5.0
    """The exploration constant, c_puct. Paper: 5."""
    mixing: Share = 0.5
    """Lambda: the rollouts' share of a value, for players that have both. Paper: 0.5."""
    virtual_loss: NonNegativeInt = 3
    """Lost games that stand in for each simulation in flight. Paper: 3."""
    expansion_threshold: NonNegativeInt = 40
    """Visits that a leaf needs before it gets children. Paper: 40."""
    priors: Literal["sl", "rl"] = "sl"
    """The network that gives the priors. Paper: sl."""
    prior_temperature: PositiveFloat = 0.67
    """The softmax temperature, beta, that divides the policy network's logits. Paper: 0.67."""
    leaves_per_batch: PositiveInt = 8
    """Leaves that `puct` takes from a tree before any is evaluated. The 2017 paper: 8."""
    method: Literal["puct", "gumbel"] = "puct"
    """`gumbel` halves a sample of moves, and needs few simulations. Paper: puct."""
    exploration_base: PositiveFloat | None = None
    """c_puct grows by ln((1 + visits + base) / base). Paper: null; AlphaZero: 19,652."""
    untried_value: Literal["zero", "parent"] = "parent"
    """First-play urgency: an unvisited move is worth 0, or as much as its position."""
    untried_reduction: NonNegativeFloat = 0.0
    """An unvisited move's value falls by this times the root of the visited priors. Paper: 0."""
    considered: PositiveInt = 16
    """The most moves that `gumbel` samples. Its paper: 16."""
    value_scale: NonNegativeFloat = 1.0
    """c_scale: how far `gumbel` trusts values over priors. Its paper: 1."""
    # No network of 2016 predicts the score, so recipes do not show this.
    score_weight: Annotated[float, Field(ge=0, le=0)] = Field(0.0, exclude=True)


class ZeroSearchSettings(SearchSettings):
    """The search settings with AlphaGo Zero's defaults, and the noise of its self-play."""

    simulations: PositiveInt = 1_600
    """The number of simulations for each move. Paper: 1,600; AlphaZero: 800."""
    exploration: NonNegativeFloat = 1.5
    """The exploration constant, c_puct. The paper does not give it; AlphaZero: 1.25."""
    virtual_loss: NonNegativeInt = 1
    """Lost games that stand in for each simulation in flight."""
    untried_value: Literal["zero", "parent"] = "zero"
    """First-play urgency: an unvisited move is worth 0, or as much as its position. Paper: zero."""
    noise_alpha: PositiveFloat = 0.03
    """The alpha of the Dirichlet noise in the root's priors, in `puct` self-play. Paper: 0.03."""
    noise_share: Share = 0.25
    """The share of that noise in the root's priors. Paper: 0.25."""
    fill_eyes: bool = True
    """Search moves into one's own eyes too. Paper: true."""
    score_weight: NonNegativeFloat = 0.0
    """The weight of the score in `puct`, for a `score` head. A win has weight 1. Paper: 0."""

    # One network and no rollouts leave no choice in these, so recipes do not show them.
    mixing: Literal[0] = Field(0, exclude=True)
    expansion_threshold: Literal[0] = Field(0, exclude=True)
    priors: Literal["sl"] = Field("sl", exclude=True)
    prior_temperature: Literal[1] = Field(1, exclude=True)
