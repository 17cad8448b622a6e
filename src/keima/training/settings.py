"""The settings of the trainers."""

import math
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from keima.base.settings import Count, LearningRate, PluginSettings, Settings, Share, Total
from keima.networks.settings import PolicyArchitecture, ValueHead

_PAPERS_POOL_EVERY = 500


class Optimisation(Settings):
    steps: Total
    """The number of optimiser steps."""
    batch_size: Count
    """The number of examples in a step, summed over all training processes."""
    optimizer: Literal["sgd", "adamw", "muon", "shampoo"] = "sgd"
    """The optimiser. `muon` uses Muon for convolutions, and AdamW for the rest. Paper: sgd."""
    learning_rate: LearningRate
    """The peak learning rate."""
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The momentum of the `sgd` optimiser. Paper: none."""
    weight_decay: NonNegativeFloat = 0.0
    """The optimiser's weight decay. Paper: none."""
    warmup_steps: NonNegativeInt = 0
    """The number of steps over which the learning rate rises from zero. Paper: none."""
    schedule: Literal["constant", "halving", "linear"] = "halving"
    """The learning rate schedule. `linear` ends at zero, so changing `steps` restarts training."""
    halve_every: PositiveInt = 1_600_000
    """The number of steps between halvings in the `halving` schedule. Paper: 80M steps of 16."""
    drop_at: tuple[PositiveInt, ...] = ()
    """The steps at which the learning rate is divided by 10, whatever the schedule."""

    @property
    def sequence_length(self) -> int:
        """The number of consecutive examples of a batch that must go to the same process.

        It is above 1 if the examples are sequences of positions from one game.
        """
        return 1

    def is_point(self, steps_done: int) -> bool:
        """Return whether the learning curve gets a point after this many steps."""
        return steps_done == self.steps

    def extent(self) -> set[str]:
        return set() if self.schedule == "linear" else {"steps"}

    def rate(self, step: int) -> float:
        """Return the learning rate for a step. Steps are numbered from 0."""
        decay = {
            "constant": 1.0,
            "halving": 0.5 ** (step // self.halve_every),
            "linear": 1 - step / self.steps,
        }[self.schedule]
        decay /= math.prod(10 for drop in self.drop_at if step >= drop)
        return self.learning_rate * decay * min((step + 1) / (self.warmup_steps + 1), 1)


class LossSettings(Optimisation):
    loss: str | None = None
    """A loss function of your own, as `module:name`, to use instead of the built-in loss."""
    loss_settings: PluginSettings = {}
    """The settings of the loss plug-in."""


class TrainingSettings(Optimisation):
    evaluate_every: PositiveInt = 20_000
    """The number of steps between the points of the learning curve."""

    def is_point(self, steps_done: int) -> bool:
        return steps_done % self.evaluate_every == 0 or steps_done == self.steps


class SupervisedSettings(TrainingSettings):
    validation_positions: Total = 50_000
    """The maximum number of positions evaluated for each point of the learning curve."""
    test_positions: Total | None = None
    """The maximum number of positions for the final metrics. null uses the whole test split."""


class SlSettings(LossSettings, SupervisedSettings):
    steps: Total = 6_800_000
    """The number of steps. The default sees as many positions as the paper's 340M batches of 16."""
    batch_size: Count = 800
    """The number of positions in a step, over all processes. Paper: 16 on each of 50 GPUs."""
    learning_rate: LearningRate = 0.15
    """The peak learning rate. The untested default is 50 times the paper's 0.003 (batch of 16)."""
    warmup_steps: NonNegativeInt = 10_000
    """The number of steps over which the learning rate rises from zero. Paper: none."""
    weighting: Literal["equal", "result"] = "equal"
    """The loss weights. `result` gives the winner's moves +1, and the loser's -1. Paper: equal."""
    start: str = "scratch"
    """The initial network: `scratch` (shaped by `network`), `shipped`, a folder or MLflow URI."""
    network: PolicyArchitecture = PolicyArchitecture()


class PatternCounts(Settings):
    square: NonNegativeInt = 69_338
    """The maximum number of 3x3 patterns around the move. Paper: 69,338."""
    response: NonNegativeInt = 32_207
    """The maximum number of 12-point patterns around the previous move. Paper: 32,207."""
    nakade: NonNegativeInt = 8_192
    """The maximum number of nakade patterns, the shapes of just-captured stones. Paper: 8,192."""
    diamond: NonNegativeInt = 32_207
    """The maximum number of 12-point diamond patterns, for the search's priors. Paper: 32,207."""


class RolloutSettings(SupervisedSettings):
    steps: Total = 16_000
    """The number of optimiser steps. By default they cover 8M positions, the paper's data set."""
    batch_size: Count = 500
    """The number of positions in a step, over all processes. The paper does not give it."""
    optimizer: Literal["sgd", "adamw", "muon"] = "adamw"
    """The optimiser. AdamW suits rarely seen features. Paper: sgd, at an unstated rate."""
    learning_rate: LearningRate = 0.03
    """The peak learning rate."""
    schedule: Literal["constant", "halving", "linear"] = "linear"
    """The learning rate schedule. `linear` ends at zero, so changing `steps` restarts training."""
    evaluate_every: PositiveInt = 1_000
    """The number of steps between the points of the learning curve."""
    mining_positions: Total = 8_000_000
    """The maximum number of positions in which the patterns of the played moves are counted."""
    least_count: PositiveInt = 3
    """The number of times that a pattern must occur among the played moves to get a weight."""
    start: str = "scratch"
    """The initial policy: `scratch`, or `shipped`, a folder or MLflow URI, whose patterns stay."""
    patterns: PatternCounts = PatternCounts()


class GaeSettings(Settings):
    updates: Total = 8
    """The number of optimiser steps for each batch of games. Each takes a part of the positions."""
    sampled_share: Annotated[float, Field(gt=0, le=1)] = 0.3
    """The share of moves that are sampled and trained on. The rest are the policy's top moves."""
    temperature: PositiveFloat = 1.7
    """The softmax temperature of the sampled moves."""
    decay: Share = 0.8
    """GAE's lambda. 0 judges a move by the critic's next estimate, and 1 by the final score."""
    kl_weight: NonNegativeFloat = 0.2
    """The weight of the KL divergence from the starting policy, beside advantages of variance 1."""
    critic_steps: NonNegativeInt = 3
    """The number of first iterations that train the critic, with the policy gradient left out."""
    final_temperature: PositiveFloat = 0.5
    """The saved policy's logits are divided by this, so that its sampled games are less noisy."""


class RlSettings(TrainingSettings):
    steps: Total = 10_000
    """The number of iterations, each of which plays games and learns from them. Paper: 10,000."""
    batch_size: Count = 128
    """The number of games in an iteration, summed over all training processes. Paper: 128."""
    learning_rate: LearningRate = 0.0001
    """The peak learning rate. The paper does not give it, and the default is untested."""
    schedule: Literal["constant", "halving", "linear"] = "constant"
    """The learning rate schedule. `linear` ends at zero, so changing `steps` restarts training."""
    evaluate_every: PositiveInt = 100
    """The number of steps between the points of the learning curve."""
    method: Literal["reinforce", "actor-critic", "q-learning", "gae"] = "reinforce"
    """The RL method; see docs/compare.md. `gae` learns from few games. Paper: reinforce."""
    sharpness_rate: NonNegativeFloat = 0.0
    """The learning rate of a factor on all logits. 0 learns none, as `gae` requires. Paper: 0."""
    probability_cap: Annotated[float, Field(ge=1e-9, le=1)] = 1.0
    """The highest probability of a move in self-play, before renormalising. Paper: 1."""
    epsilon: Share = 0.05
    """The share of random moves in the games of `q-learning`."""
    pool_every: PositiveInt = _PAPERS_POOL_EVERY
    """The steps between snapshots that join the pool of opponents. Not for `gae`. Paper: 500."""
    start: str = "sl"
    """The first policy and opponent: `sl` (this run's), `shipped`, folder or MLflow. Paper: sl."""
    baseline: str | None = None
    """A value network's folder, as the baseline of `reinforce`. Paper: only in a second RL run."""
    validation_games: Count = 200
    """The number of games against the SL policy for each point of the learning curve."""
    test_openings: Count = 200
    """The number of openings in each test match against the SL policy, played with both colours."""
    gae: GaeSettings = GaeSettings()

    @property
    def updates(self) -> int:
        """The number of optimiser steps in an iteration."""
        return self.gae.updates if self.method == "gae" else 1

    def in_updates(self) -> Self:
        """Return a copy whose `steps` and schedule count optimiser steps instead of iterations.

        An iteration plays a batch of games, and may then make several optimiser steps.
        """
        counts = ("steps", "warmup_steps", "halve_every", "evaluate_every")
        drops = {"drop_at": tuple(step * self.updates for step in self.drop_at)}
        return self.model_copy(update={n: getattr(self, n) * self.updates for n in counts} | drops)

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if self.baseline and self.method != "reinforce":
            raise ValueError(f"{self.method} takes no baseline, so set method to reinforce")
        if self.sharpness_rate and self.method in ("q-learning", "gae"):
            raise ValueError(f"{self.method} learns no sharpness, so sharpness_rate must be 0")
        if self.pool_every != _PAPERS_POOL_EVERY and self.method == "gae":
            raise ValueError(f"gae has no pool, so pool_every must stay {_PAPERS_POOL_EVERY}")
        return self


class ValueSettings(LossSettings, SupervisedSettings):
    steps: Total = 1_000_000
    """The number of steps. The default sees as many positions as the paper's 50M batches of 32."""
    batch_size: Count = 1_600
    """The number of positions in a step, over all processes. Paper: 32 on each of 50 GPUs."""
    learning_rate: LearningRate = 0.15
    """The peak learning rate. The untested default is 50 times the paper's 0.003 (batch of 32)."""
    warmup_steps: NonNegativeInt = 10_000
    """The number of steps over which the learning rate rises from zero. Paper: none."""
    head: ValueHead = "dense"
    """The value head. `pooled` overfits less; `territory` also learns ownership. Paper: dense."""
    ownership_weight: NonNegativeFloat = 4.0
    """The weight of a `territory` head's ownership loss. The value's squared error has weight 1."""
    start: str = "scratch"
    """The initial network: `scratch` (paper), `sl` (SL's trunk), `shipped`, folder or MLflow."""
    archive_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of each batch that comes from archived games without handicap. Paper: 0."""


class ZeroTrainingSettings(LossSettings):
    steps: Total = 3_500
    """The number of optimiser steps in a generation. Paper: 700,000 in all."""
    batch_size: Count = 2_048
    """The number of positions in a step, over all processes. Paper: 2,048; AlphaZero: 4,096."""
    learning_rate: LearningRate = 0.01
    """The peak learning rate. Paper: 0.01; AlphaZero: 0.02."""
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    """The momentum of the `sgd` optimiser. Paper: 0.9."""
    weight_decay: NonNegativeFloat = 0.0002
    """The weight decay. 0.0002 equals the paper's L2 loss of 0.0001 times the squared weights."""
    schedule: Literal["constant", "halving"] = "constant"
    """The learning rate schedule. Its step count continues from one generation to the next."""
    halve_every: PositiveInt = 100_000
    """The number of steps between halvings in the `halving` schedule."""
    drop_at: tuple[PositiveInt, ...] = (400_000, 600_000)
    """The steps at which the learning rate is divided by 10. Paper: 400,000 and 600,000."""
    value_weight: NonNegativeFloat = 1.0
    """The weight of the value's squared error, relative to the policy's cross-entropy. Paper: 1."""
    ownership_weight: NonNegativeFloat = 4.0
    """The weight of the ownership loss, if the value head is `territory` or `score`."""
    score_weight: NonNegativeFloat = 0.08
    """The weight of the score's loss, if the value head is `score`."""


class ZeroStartSettings(ZeroTrainingSettings, TrainingSettings):
    steps: Total = 800_000
    """The number of optimiser steps. Paper: about 800,000."""
    learning_rate: LearningRate = 0.1
    """The peak learning rate. Paper: 0.1."""
    schedule: Literal["constant", "halving", "linear"] = "constant"  # type: ignore[assignment]
    """The learning rate schedule. `linear` reaches zero at the last step."""
    drop_at: tuple[PositiveInt, ...] = (200_000, 400_000, 600_000, 700_000)
    """The steps at which the learning rate is divided by 10. The defaults are the paper's."""
    value_weight: NonNegativeFloat = 0.01
    """The weight of the value's squared error. Paper: 0.01, as game results are soon memorised."""
    test_positions: Total | None = 100_000
    """The maximum number of positions for the final metrics. null uses the whole test split."""


class TdSettings(Settings):
    length: Annotated[int, Field(ge=1, le=256)] = 1
    """The number of positions in a TD(λ) sequence, which may span games. 1 turns TD(λ) off."""
    stride: Annotated[int, Field(ge=1, le=1_000)] = 9
    """The number of moves from one position of a TD(λ) sequence to the next."""
    decay: Share = 0.7
    """TD's lambda. At 0 the target is the next position's prediction, and at 1 the final result."""


class PolicyValueSettings(ZeroTrainingSettings, SupervisedSettings):
    enabled: bool = False
    """Whether to also train one network for every board size, komi and handicap. Paper: false."""
    start: str = "scratch"
    """The initial network: `scratch` (uses `depth` and `width`), `shipped`, a folder or MLflow."""
    keeps_judgement: bool = True
    """Whether a distilled `start` learns only the moves of games, and not their results."""
    depth: Count = 12
    """The number of residual blocks, each of two convolutions."""
    width: Count = 96
    """The number of filters in each convolution."""
    steps: Total = 40_000
    """The number of optimiser steps."""
    batch_size: Count = 1_024
    """The number of positions in a step, over all processes. A batch has only one board size."""
    optimizer: Literal["sgd", "adamw", "muon", "shampoo"] = "muon"
    """The optimiser. `shampoo` learns a little more in a step than `muon`, and is slower."""
    learning_rate: LearningRate = 0.0015
    """The peak learning rate."""
    weight_decay: NonNegativeFloat = 0.1
    """The weight decay. Except with `sgd`, each step scales the weights by 1 - this * rate."""
    warmup_steps: NonNegativeInt = 200
    """The number of steps over which the learning rate rises from zero."""
    schedule: Literal["constant", "halving", "linear"] = "linear"  # type: ignore[assignment]
    """The learning rate schedule. `linear` ends at zero, so changing `steps` restarts training."""
    drop_at: tuple[PositiveInt, ...] = ()
    """The steps at which the learning rate is divided by 10, whatever the schedule."""
    evaluate_every: PositiveInt = 2_000
    """The number of steps between the points of the learning curve."""
    value_weight: NonNegativeFloat = 0.08
    """The weight of the loss on who wins. It is small, since game results are soon memorised."""
    other_sizes_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of the steps that train on board sizes other than `ingest.size`."""
    self_play_share: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """The share of a batch that comes from self-play, if its board size also has archived games."""
    td: TdSettings = TdSettings()

    @property
    def sequence_length(self) -> int:
        return self.td.length

    @model_validator(mode="after")
    def _check_sequences(self) -> Self:
        if self.batch_size % self.td.length:
            raise ValueError(f"batch_size must be a multiple of td.length, {self.td.length}")
        return self
