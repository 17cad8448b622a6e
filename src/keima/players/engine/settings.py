"""The engine's settings, which are the KEY=VALUE options of a player on the command line."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat

from keima.base.settings import Precision, Share
from keima.search.settings import SearchSettings, Weight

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
"""The settings of each strength level, from the option `level=1` (weakest) to `level=8`."""

PRESETS: dict[str, dict[str, Any]] = {
    "alphago": {},
    "policy": {"uses": "p", "priors": "sl", "sims": 0, "symmetries": 1, "prior_temperature": 1},
    "q": {"sims": 0},
    "zero": {},
    "uniform": {"exploration": 1.25, "virtual_loss": 1},
    "uct": {
        "uses": "r",
        "reply_share": 0,
        "exploration": 0.5,
        "expansion_threshold": 2,
        "virtual_loss": 1,
    },
    "random": {},
}
"""The settings that each built-in kind of player uses in place of its model's settings.

A user's own KEY=VALUE options override them.
"""
SEARCHERS = ("rvp", "vp", "rp", "rv", "v", "r")
SHORT_NAMES: dict[str, tuple[str, dict[str, Any]]] = {
    **{uses: ("alphago", {"uses": uses}) for uses in SEARCHERS},
    "p": ("policy", {"priors": "sl"}),
    "rl": ("policy", {"priors": "rl"}),
    "distributed": ("alphago", {"uses": "rvp", "cluster": "local", "rollout_workers": 1}),
}
"""Short names for the 2016 paper's variants of AlphaGo, each as (kind of player, its options).

For example, `vp` stands for `alphago,uses=vp`, a search with the value and policy networks.
"""
SEPARATE_NETWORK_KEYS = {
    *("uses", "mixing", "reply_share", "priors", "prior_temperature", "expansion_threshold"),
}
"""The settings that only a search with the 2016 paper's separate networks and rollouts uses."""


class EngineSettings(SearchSettings):
    sims: Annotated[int, Field(ge=0, le=10**7)] | None = None
    """The number of new simulations for each move."""
    seconds: PositiveFloat | None = None
    """The time limit for each move in seconds. It is 2 if there is no `sims` and no clock."""
    threads: Annotated[int, Field(ge=1, le=1024)] = 1
    """The number of search threads. Paper: 40."""
    devices: str = "auto"
    """The devices that run the networks, such as `cuda:0+cuda:1`. Paper: 8 GPUs."""
    precision: Precision = "auto"
    """The number format of the networks, as in `resources.precision`."""
    uses: Literal["rvp", "vp", "rp", "rv", "v", "r", "p"] = "rvp"
    """What the search uses: rollouts (r), the value network (v) and the policy network (p)."""
    ponder: bool = False
    """Whether to search during the opponent's turn. Paper: true."""
    resign: Annotated[float, Field(ge=-1, le=0)] = -0.8
    """The value below which the player resigns; -1 means never. Paper: -0.8."""
    temperature: Weight = 0.0
    """If above 0, the temperature to sample Go moves by visits (priors if `sims=0`). Paper: 0."""
    lower_bound: Weight = 0.0
    """If above 0, a Go player picks the move with the best value - lower_bound / sqrt(visits)."""
    reply_share: Share = 0.8
    """The chance that a rollout answers a move with the search's cached reply. Paper: "high"."""
    symmetries: Annotated[int, Field(ge=1, le=8)] = 8
    """The number of board symmetries from which each evaluation picks one at random. Paper: 8."""
    ensemble: Annotated[int, Field(ge=1, le=8)] = 1
    """If above 1, each evaluation is the mean over this many board symmetries. Paper: 1."""
    memory_mb: Annotated[int, Field(ge=1, le=50_000)] = 1024
    """The tree's memory limit in MB. A full tree stops growing, but rollouts continue."""
    seed: NonNegativeInt = 0
    """The random seed. With one thread and `sims`, the same seed gives the same game."""
    fill_eyes: bool = False
    """Whether a `zero` player also searches moves that fill its own eyes."""
    score_weight: Weight = 0.0
    """The most that a better score adds to a move's value, if the network predicts the score."""
    rollout_share: Share = 0.0
    """The weight of rollouts in a leaf's value, beside a policy-value network. 0 plays none."""
    engine: str | None = None
    """The command of an analysis engine such as KataGo, whose network then replaces Keima's."""
    cluster: str | None = None
    """The Ray cluster whose workers evaluate the search's leaves: `local`, or an address."""
    rollout_workers: Annotated[int, Field(ge=0, le=10_000)] = 0
    """The number of Ray workers that play rollouts. Each takes a core. Paper: 1,202 CPUs."""
    network_workers: Annotated[int, Field(ge=0, le=10_000)] = 1
    """The number of Ray workers that run the networks. Each takes a core. Paper: 176 GPUs."""
    worker_gpus: Share = 0.0
    """The share of a GPU that each Ray worker for the networks takes. 0 takes a core instead."""
    in_flight: Annotated[int, Field(ge=1, le=100_000)] = 512
    """The most leaves that the Ray workers evaluate at one time. A small search sends fewer."""

    def search(self) -> Self:
        """Return a copy in which the player's options fill in the fields that a search reads.

        `sims` replaces `simulations`, and `rollout_share` replaces `mixing`, if they are above 0.
        """
        own = {"simulations": self.sims or self.simulations}
        return self.model_copy(update=own | {"mixing": self.rollout_share or self.mixing})

    def time_limit(self, has_clock: bool) -> float:
        """Return the most seconds that a move may take."""
        return self.seconds or (math.inf if has_clock or self.sims is not None else 2)
