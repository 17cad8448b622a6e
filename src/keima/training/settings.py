"""The settings of the four trainers."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from keima.base.settings import Settings
from keima.networks.settings import Architecture, ValueHead


class TrainingSettings(Settings):
    steps: PositiveInt
    """Optimiser steps."""
    batch_size: PositiveInt
    """Examples in a step, over all ranks."""
    optimizer: Literal["sgd", "adamw", "muon"] = "sgd"
    """`muon` orthogonalises the updates of convolutions, and is AdamW elsewhere. Paper: sgd."""
    learning_rate: PositiveFloat
    """The peak rate."""
    weight_decay: NonNegativeFloat = 0.0
    """Paper: none."""
    warmup_steps: NonNegativeInt = 0
    """The rate rises from zero over these steps. Paper: none."""
    schedule: Literal["constant", "halving", "linear"] = "halving"
    """`linear` reaches zero at the last step, so a change of `steps` starts afresh."""
    halve_every: PositiveInt = 1_600_000
    """Steps, for the `halving` schedule. Paper: 80M steps of 16."""
    evaluate_every: PositiveInt = 20_000
    """Steps between the points of the learning curve."""

    def extent(self) -> set[str]:
        return set() if self.schedule == "linear" else {"steps"}

    def rate(self, step: int) -> float:
        """The learning rate of a step, counted from 0."""
        decay = {
            "constant": 1.0,
            "halving": 0.5 ** (step // self.halve_every),
            "linear": 1 - step / self.steps,
        }[self.schedule]
        return self.learning_rate * decay * min((step + 1) / (self.warmup_steps + 1), 1)


class SupervisedSettings(TrainingSettings):
    validation_positions: PositiveInt = 50_000
    """The most positions behind a point of the learning curve."""
    test_positions: PositiveInt | None = None
    """The most positions behind the final figures. null takes the whole test split."""


class SlSettings(SupervisedSettings):
    steps: PositiveInt = 6_800_000
    """Paper: 340M asynchronous steps of 16, which is as many examples."""
    batch_size: PositiveInt = 800
    """Positions in a step, over all ranks. Paper: 16 on each of 50 GPUs."""
    learning_rate: PositiveFloat = 0.15
    """Paper: 0.003 for a batch of 16. This is 50 times that, and untested."""
    warmup_steps: NonNegativeInt = 10_000
    """The rate rises from zero over these steps. Paper: none."""
    network: Architecture = Architecture()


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
    patterns: PatternCounts = PatternCounts()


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
    pool_every: PositiveInt = 500
    """Steps between additions of the current weights to the opponent pool. Paper: 500."""
    baseline: str | None = None
    """The folder of a value model from an earlier run. Paper: none at first, then the value net."""
    validation_games: PositiveInt = 200
    """Games against SL behind a point of the learning curve."""
    test_openings: PositiveInt = 200
    """Openings of each final match against SL; each is played with both colours."""


class ValueSettings(SupervisedSettings):
    steps: PositiveInt = 1_000_000
    """Paper: 50M asynchronous steps of 32, which is as many examples."""
    batch_size: PositiveInt = 1_600
    """Positions in a step, over all ranks. Paper: 32 on each of 50 GPUs."""
    learning_rate: PositiveFloat = 0.15
    """Paper: 0.003 for a batch of 32. This is 50 times that, and untested."""
    warmup_steps: NonNegativeInt = 10_000
    """The rate rises from zero over these steps. Paper: none."""
    head: ValueHead = "dense"
    """`pooled` averages features over the board, and overfits less. Paper: dense."""
    start: Literal["scratch", "sl"] = "scratch"
    """The trunk has the SL network's shape; `sl` takes its weights too. Paper: scratch."""
    archive_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of each batch taken from the archives' even games. Paper: 0."""
