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

from keima.base.settings import PluginSettings, Settings, Share
from keima.networks.settings import PolicyArchitecture, ValueHead


class Optimisation(Settings):
    steps: PositiveInt
    """Optimiser steps."""
    batch_size: PositiveInt
    """Examples in a step, over all ranks."""
    optimizer: Literal["sgd", "adamw", "muon"] = "sgd"
    """`muon` orthogonalises the updates of convolutions, and is AdamW elsewhere. Paper: sgd."""
    learning_rate: PositiveFloat
    """The peak rate."""
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """For `sgd`. Paper: none."""
    weight_decay: NonNegativeFloat = 0.0
    """Paper: none."""
    warmup_steps: NonNegativeInt = 0
    """The rate rises from zero over these steps. Paper: none."""
    schedule: Literal["constant", "halving", "linear"] = "halving"
    """`linear` reaches zero at the last step, so a change of `steps` starts afresh."""
    halve_every: PositiveInt = 1_600_000
    """Steps, for the `halving` schedule. Paper: 80M steps of 16."""
    drop_at: tuple[PositiveInt, ...] = ()
    """Steps at which the rate falls to a tenth, whatever the schedule."""

    @property
    def sequence_length(self) -> int:
        """So many examples of a batch belong together, and go to one rank."""
        return 1

    def is_point(self, steps_done: int) -> bool:
        """Of the learning curve."""
        return steps_done == self.steps

    def extent(self) -> set[str]:
        return set() if self.schedule == "linear" else {"steps"}

    def rate(self, step: int) -> float:
        """The learning rate of a step, numbered from 0."""
        decay = {
            "constant": 1.0,
            "halving": 0.5 ** (step // self.halve_every),
            "linear": 1 - step / self.steps,
        }[self.schedule]
        decay /= math.prod(10 for drop in self.drop_at if step >= drop)
        return self.learning_rate * decay * min((step + 1) / (self.warmup_steps + 1), 1)


class LossSettings(Optimisation):
    loss: str | None = None
    """A plug-in that replaces the loss."""
    loss_settings: PluginSettings = {}
    """Those of a plug-in."""


class TrainingSettings(Optimisation):
    evaluate_every: PositiveInt = 20_000
    """Steps between the points of the learning curve."""

    def is_point(self, steps_done: int) -> bool:
        return steps_done % self.evaluate_every == 0 or steps_done == self.steps


class SupervisedSettings(TrainingSettings):
    validation_positions: PositiveInt = 50_000
    """The most positions behind a point of the learning curve."""
    test_positions: PositiveInt | None = None
    """The most positions behind the final figures. null takes the whole test split."""


class SlSettings(LossSettings, SupervisedSettings):
    steps: PositiveInt = 6_800_000
    """Paper: 340M asynchronous steps of 16, which is as many examples."""
    batch_size: PositiveInt = 800
    """Positions in a step, over all ranks. Paper: 16 on each of 50 GPUs."""
    learning_rate: PositiveFloat = 0.15
    """Paper: 0.003 for a batch of 16. This is 50 times that, and untested."""
    warmup_steps: NonNegativeInt = 10_000
    """The rate rises from zero over these steps. Paper: none."""
    weighting: Literal["equal", "result"] = "equal"
    """With `result`, a move counts +1 if its player won, and -1 if not. Paper: equal."""
    start: str = "scratch"
    """Or `shipped`, a folder or an MLflow model, whose shape then replaces `network`."""
    network: PolicyArchitecture = PolicyArchitecture()


class PatternCounts(Settings):
    square: NonNegativeInt = 69_338
    """3x3 patterns round the move. Paper: 69,338."""
    response: NonNegativeInt = 32_207
    """12-point patterns round the last move. Paper: 32,207."""
    nakade: NonNegativeInt = 8_192
    """Shapes of the stones just captured. Paper: 8,192."""
    diamond: NonNegativeInt = 32_207
    """12-point patterns round the move, for the tree policy. Paper: 32,207."""


class RolloutSettings(SupervisedSettings):
    steps: PositiveInt = 16_000
    """Paper: 8M positions."""
    batch_size: PositiveInt = 500
    """Positions in a step, over all ranks. The paper does not say."""
    optimizer: Literal["sgd", "adamw", "muon"] = "adamw"
    """Paper: sgd, at a rate that it does not give. AdamW suits features that are rarely seen."""
    learning_rate: PositiveFloat = 0.03
    """The peak rate."""
    schedule: Literal["constant", "halving", "linear"] = "linear"
    """`linear` reaches zero at the last step, so a change of `steps` starts afresh."""
    evaluate_every: PositiveInt = 1_000
    """Steps between the points of the learning curve."""
    mining_positions: PositiveInt = 8_000_000
    """The most positions whose moves are mined for patterns."""
    least_count: PositiveInt = 3
    """A pattern must have been played this often to get a weight."""
    start: str = "scratch"
    """Or `shipped`, a folder or an MLflow model, whose patterns are then kept."""
    patterns: PatternCounts = PatternCounts()


class GaeSettings(Settings):
    updates: PositiveInt = 8
    """Optimiser steps in an iteration. Each takes a share of its positions."""
    sampled_share: Annotated[float, Field(gt=0, le=1)] = 0.3
    """Of the moves. Only they are trained on, and the others are the policy's top moves."""
    temperature: PositiveFloat = 1.7
    """Of the sampled moves."""
    decay: Share = 0.8
    """Lambda. At 0 a move's reward is the critic's next score, and at 1 the final score."""
    kl_weight: NonNegativeFloat = 0.2
    """Of the divergence from the starting policy. Advantages have a deviation of 1."""
    critic_steps: NonNegativeInt = 3
    """In the first so many iterations, only the critic learns."""
    final_temperature: PositiveFloat = 0.5
    """The stored policy's logits are divided by it, so that its sampled games are less noisy."""


class RlSettings(TrainingSettings):
    steps: PositiveInt = 10_000
    """Iterations. Paper: 10,000."""
    batch_size: PositiveInt = 128
    """Games in an iteration, over all ranks. Paper: 128."""
    learning_rate: PositiveFloat = 0.0001
    """The paper does not give it. This one is untested."""
    schedule: Literal["constant", "halving", "linear"] = "constant"
    """`linear` reaches zero at the last step, so a change of `steps` starts afresh."""
    evaluate_every: PositiveInt = 100
    """Steps between the points of the learning curve."""
    method: Literal["reinforce", "actor-critic", "q-learning", "gae"] = "reinforce"
    """`gae` learns from few games; docs/compare.md has all four. Paper: reinforce."""
    sharpness_rate: NonNegativeFloat = 0.0
    """But in `gae`, a factor on all logits is learnt too, by this share in a step. Paper: 0."""
    probability_cap: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Clipped sampling: in self-play, probabilities are cut to this and renormalised. Paper: 1."""
    epsilon: Share = 0.05
    """The share of random moves in the games of `q-learning`."""
    pool_every: PositiveInt = 500
    """Steps between additions of the current weights to the opponent pool. Paper: 500."""
    start: str = "sl"
    """Or `shipped`, a folder or an MLflow model. It is also the first opponent. Paper: sl."""
    baseline: str | None = None
    """A value model's folder. It turns `gae` into `reinforce`. Paper: none, then the value net."""
    validation_games: PositiveInt = 200
    """Games against SL behind a point of the learning curve."""
    test_openings: PositiveInt = 200
    """Openings of each final match against SL; each is played with both colours."""
    gae: GaeSettings = GaeSettings()

    @property
    def used_method(self) -> str:
        return "reinforce" if self.baseline else self.method

    @property
    def updates(self) -> int:
        """Optimiser steps in an iteration."""
        return self.gae.updates if self.used_method == "gae" else 1

    def in_updates(self) -> Self:
        """With every count of iterations turned into one of optimiser steps."""
        counts = ("steps", "warmup_steps", "halve_every", "evaluate_every")
        drops = {"drop_at": tuple(step * self.updates for step in self.drop_at)}
        return self.model_copy(update={n: getattr(self, n) * self.updates for n in counts} | drops)

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if self.baseline and self.method not in ("reinforce", "gae"):
            raise ValueError(f"{self.method} takes no baseline")
        if self.sharpness_rate and self.method == "q-learning":
            raise ValueError("q-learning samples nothing, so its sharpness_rate must be 0")
        return self


class ValueSettings(LossSettings, SupervisedSettings):
    steps: PositiveInt = 1_000_000
    """Paper: 50M asynchronous steps of 32, which is as many examples."""
    batch_size: PositiveInt = 1_600
    """Positions in a step, over all ranks. Paper: 32 on each of 50 GPUs."""
    learning_rate: PositiveFloat = 0.15
    """Paper: 0.003 for a batch of 32. This is 50 times that, and untested."""
    warmup_steps: NonNegativeInt = 10_000
    """The rate rises from zero over these steps. Paper: none."""
    head: ValueHead = "dense"
    """`pooled` overfits less. `territory` also learns who owns each point. Paper: dense."""
    ownership_weight: NonNegativeFloat = 4.0
    """Of that loss, for a `territory` head. The squared error of the value has weight 1."""
    start: str = "scratch"
    """Or `sl`, for its trunk, or `shipped`, a folder or an MLflow model. Paper: scratch."""
    archive_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of each batch taken from the archives' even games. Paper: 0."""


class ZeroTrainingSettings(LossSettings):
    steps: PositiveInt = 3_500
    """In a generation. Paper: 700,000 in all."""
    batch_size: PositiveInt = 2_048
    """Positions in a step, over all ranks. Paper: 2,048; AlphaZero: 4,096."""
    learning_rate: PositiveFloat = 0.01
    """Paper: 0.01; AlphaZero: 0.02."""
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    """For `sgd`. Paper: 0.9."""
    weight_decay: NonNegativeFloat = 0.0002
    """Paper: a loss of 0.0001 times the squared weights, which comes to this."""
    schedule: Literal["constant", "halving"] = "constant"
    """Its steps count on from one generation to the next."""
    halve_every: PositiveInt = 100_000
    """Steps, for the `halving` schedule."""
    drop_at: tuple[PositiveInt, ...] = (400_000, 600_000)
    """Steps at which the rate falls to a tenth. Paper: 400,000 and 600,000."""
    value_weight: NonNegativeFloat = 1.0
    """Of the value's squared error. The policy's cross-entropy has weight 1. Paper: 1."""
    ownership_weight: NonNegativeFloat = 4.0
    """Of the loss on who owns each point, for a `territory` or `score` head."""
    score_weight: NonNegativeFloat = 0.08
    """Of the final score's negative log-likelihood, for a `score` head."""


class ZeroStartSettings(ZeroTrainingSettings, TrainingSettings):
    steps: PositiveInt = 800_000
    """Optimiser steps. Paper: about 800,000."""
    learning_rate: PositiveFloat = 0.1
    """Paper: 0.1."""
    schedule: Literal["constant", "halving", "linear"] = "constant"  # type: ignore[assignment]
    """`linear` reaches zero at the last step."""
    drop_at: tuple[PositiveInt, ...] = (200_000, 400_000, 600_000, 700_000)
    """Steps at which the rate falls to a tenth. These are the paper's."""
    value_weight: NonNegativeFloat = 0.01
    """Of the value's squared error. Paper: 0.01, since whole games are soon memorised."""
    test_positions: PositiveInt | None = 100_000
    """The most positions behind the final figures. null takes the whole test split."""


class TdSettings(Settings):
    length: Annotated[int, Field(ge=1, le=256)] = 1
    """Positions in a sequence, which may span games. With 1, only a game's end gives labels."""
    stride: Annotated[int, Field(ge=1, le=1_000)] = 9
    """Moves from one position of a sequence to the next."""
    decay: Share = 0.7
    """Lambda. At 0 a label is the prediction for the next position, and at 1 the game's end."""


class PolicyValueSettings(ZeroTrainingSettings, SupervisedSettings):
    enabled: bool = False
    """Also train one network for every board size, komi and handicap. Paper: false."""
    start: str = "scratch"
    """Or `shipped`, a folder or an MLflow model, whose shape then replaces the next two."""
    depth: PositiveInt = 12
    """Residual blocks of two convolutions."""
    width: PositiveInt = 96
    """Filters in each convolution."""
    steps: PositiveInt = 40_000
    """Optimiser steps."""
    batch_size: PositiveInt = 1_024
    """Positions in a step, over all ranks. They are all of one board size."""
    optimizer: Literal["sgd", "adamw", "muon"] = "muon"
    """`muon` orthogonalises the updates of convolutions, and is AdamW elsewhere."""
    learning_rate: PositiveFloat = 0.0015
    """The peak rate."""
    weight_decay: NonNegativeFloat = 0.1
    """Times the rate, the share by which each weight shrinks in a step."""
    warmup_steps: NonNegativeInt = 200
    """The rate rises from zero over these steps."""
    schedule: Literal["constant", "halving", "linear"] = "linear"  # type: ignore[assignment]
    """`linear` reaches zero at the last step, so a change of `steps` starts afresh."""
    drop_at: tuple[PositiveInt, ...] = ()
    """Steps at which the rate falls to a tenth, whatever the schedule."""
    evaluate_every: PositiveInt = 2_000
    """Steps between the points of the learning curve."""
    value_weight: NonNegativeFloat = 0.08
    """Of the winner's cross-entropy. It is small, since the results of games are soon memorised."""
    other_sizes_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of steps that train on boards other than that of `ingest`."""
    self_play_share: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """The share of a batch from `policy-value-games`, on a board that also has archives."""
    td: TdSettings = TdSettings()

    @property
    def sequence_length(self) -> int:
        return self.td.length

    @model_validator(mode="after")
    def _check_sequences(self) -> Self:
        if self.batch_size % self.td.length:
            raise ValueError(f"batch_size must be a multiple of td.length, {self.td.length}")
        return self
