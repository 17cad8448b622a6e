"""The engine's settings, which are the KEY=VALUE options of a player on the command line."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from keima.base.settings import Precision, Share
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
"""The settings that `level=1` to `level=8` stand for, weakest first."""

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
"""The settings that each of Keima's own kinds of player fixes, whatever its model."""
SEARCHERS = ("rvp", "vp", "rp", "rv", "v", "r")
SHORT_NAMES: dict[str, tuple[str, dict[str, Any]]] = {
    **{uses: ("alphago", {"uses": uses}) for uses in SEARCHERS},
    "p": ("policy", {"priors": "sl"}),
    "rl": ("policy", {"priors": "rl"}),
    "distributed": ("alphago", {"uses": "rvp", "cluster": "local", "rollout_workers": 1}),
}
"""The names of the 2016 paper's variants, each with the kind and the keys that it stands for."""
SEPARATE_NETWORK_KEYS = {
    *("uses", "mixing", "reply_share", "priors", "prior_temperature", "expansion_threshold"),
}
"""The settings of rollouts and of the 2016 paper's separate networks."""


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
    temperature: NonNegativeFloat = 0.0
    """Above 0, Go moves are sampled by visit count, or by prior with `sims=0`. Paper: 0."""
    lower_bound: NonNegativeFloat = 0.0
    """Above 0, Go moves are chosen by value minus this over the square root of their visits."""
    reply_share: Share = 0.8
    """The probability that a rollout plays a reply that the tree has cached. Paper: "high"."""
    symmetries: Annotated[int, Field(ge=1, le=8)] = 8
    """Each evaluation uses one board symmetry, chosen at random from this many. Paper: 8."""
    ensemble: Annotated[int, Field(ge=1, le=8)] = 1
    """Above 1, each evaluation is instead the mean over this many symmetries. Paper: 1."""
    memory_mb: Annotated[int, Field(ge=1, le=50_000)] = 1024
    """The tree's memory limit in MB. A full tree stops growing, but rollouts continue."""
    seed: NonNegativeInt = 0
    """The random seed. With one thread and `sims`, the same seed gives the same game."""
    fill_eyes: bool = False
    """Whether a `zero` player also searches moves that fill its own eyes."""
    score_weight: NonNegativeFloat = 0.0
    """The most that a better score adds to a move's value, if the network predicts the score."""
    rollout_share: Share = 0.0
    """The rollouts' share of each value, with a policy-value network. 0 plays no rollouts."""
    engine: str | None = None
    """The command of an analysis engine such as KataGo, whose network then replaces Keima's."""
    cluster: str | None = None
    """The Ray cluster whose workers evaluate the leaves: `local`, or an address."""
    rollout_workers: Annotated[int, Field(ge=0, le=10_000)] = 0
    """The number of workers that play rollouts. Each takes a core. Paper: 1,202 CPUs."""
    network_workers: Annotated[int, Field(ge=0, le=10_000)] = 1
    """The number of workers that run the networks. Each takes a core. Paper: 176 GPUs."""
    worker_gpus: Share = 0.0
    """The share of a GPU that each network worker takes instead of a core."""
    in_flight: Annotated[int, Field(ge=1, le=100_000)] = 512
    """The most leaves that the workers evaluate at one time. A small search has fewer."""

    def search(self) -> Self:
        """Return these settings as a search reads them, with its `simulations` and `mixing`."""
        own = {"simulations": self.sims or self.simulations}
        return self.model_copy(update=own | {"mixing": self.rollout_share or self.mixing})

    def time_limit(self, has_clock: bool) -> float:
        """Return the most seconds that a move may take."""
        return self.seconds or (math.inf if has_clock or self.sims is not None else 2)
