"""The keys of a PLAYER."""

import math
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from keima.base.settings import Share
from keima.search.settings import SearchSettings

LEVELS: tuple[dict[str, float], ...] = (
    {"sims": 0, "temperature": 2.2},
    {"sims": 0, "temperature": 1.6},
    {"sims": 0, "temperature": 1.2},
    {"sims": 0, "temperature": 0.8},
    {"sims": 0, "temperature": 0.3},
    {"sims": 24, "leaves_per_batch": 2},
    {"sims": 200},
    {"sims": 1600},
)
"""What `level=1` and so on stand for."""


class EngineSettings(SearchSettings):
    sims: Annotated[int, Field(ge=0, le=10**7)] | None = None
    """New simulations for each move."""
    seconds: PositiveFloat | None = None
    """For each move. With neither this, `sims` nor a clock, it is 2."""
    threads: Annotated[int, Field(ge=1, le=1024)] = 1
    """Search threads. Paper: 40."""
    devices: str = "auto"
    """For the networks, such as `cuda:0+cuda:1`. Paper: 8 GPUs."""
    uses: Literal["rvp", "vp", "rp", "rv", "v", "r", "p"] = "rvp"
    """Rollouts, the value network, the policy network."""
    ponder: bool = False
    """Search in the opponent's time. Paper: true."""
    resign: Annotated[float, Field(ge=-1, le=0)] = -0.8
    """The value below which it resigns; -1 means never. Paper: -0.8."""
    temperature: NonNegativeFloat = 0.0
    """Above 0, a move of Go is sampled by its visits, or with `sims=0` by its prior. Paper: 0."""
    reply_share: Share = 0.8
    """How often a rollout plays a reply that the tree has cached. Paper: "high"."""
    symmetries: Annotated[int, Field(ge=1, le=8)] = 8
    """Each evaluation draws one of the first so many. Paper: 8."""
    ensemble: Annotated[int, Field(ge=1, le=8)] = 1
    """Above 1, each evaluation is instead the mean over the first so many symmetries. Paper: 1."""
    memory_mb: Annotated[int, Field(ge=1, le=50_000)] = 1024
    """For the tree. A full tree stops growing, and its leaves go on being rolled out."""
    seed: NonNegativeInt = 0
    """With one thread and `sims`, the same seed gives the same game."""
    fill_eyes: bool = False
    """For `zero`: search moves into one's own eyes too."""
    score_weight: NonNegativeFloat = 0.0
    """The most that a better score adds to a move's value, with a network that predicts it."""
    rollout_share: Share = 0.0
    """`mixing`, for a policy-value network. Above 0, each leaf gets a rollout too."""
    engine: str | None = None
    """The command of an analysis engine such as KataGo, whose network then replaces Keima's."""
    cluster: str | None = None
    """`local`, or a Ray cluster's address. Its workers then evaluate the leaves."""
    rollout_workers: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Each takes a core of the cluster. Paper: 1,202 CPUs."""
    network_workers: Annotated[int, Field(ge=0, le=10_000)] = 1
    """Likewise. Paper: 176 GPUs."""
    worker_gpus: Share = 0.0
    """The share of a GPU that each of those takes, in place of a core."""
    in_flight: Annotated[int, Field(ge=1, le=100_000)] = 512
    """The most leaves that are out with the workers."""

    def time_limit(self, has_clock: bool) -> float:
        return self.seconds or (math.inf if has_clock or self.sims is not None else 2)
