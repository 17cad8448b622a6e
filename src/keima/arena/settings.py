"""The settings of the tournaments."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from keima.base.plugins import short_name
from keima.base.settings import ModelName, PluginSettings, Settings

Anchor = Literal["uct", "gnugo", "random"]
PLAYER_NAMES = (
    "rvp",
    "rp",
    "vp",
    "rv",
    "rl",
    "p",
    "v",
    "r",
    "q",
    "policy-value",
    "start",
    "distributed",
    *get_args(Anchor),
)


class PoolSettings(Settings):
    openings: PositiveInt = 100
    """The number of openings for each pairing. Each is played with both colours."""
    opening_moves: NonNegativeInt = 4
    """The number of seeded random moves that start each game."""
    uct_simulations: PositiveInt = 100_000
    """The number of simulations for each move of the `uct` player."""
    gnugo_level: Annotated[int, Field(ge=0, le=10)] = 10
    """The level of the `gnugo` player. Paper: 10."""
    games_per_block: PositiveInt = 36
    """The number of games in a block, which is one batch and the unit of sharding and resuming."""

    def extent(self) -> set[str]:
        return {"openings"}


class TournamentSettings(PoolSettings):
    players: tuple[str, ...] = ("rvp", "rp", "vp", "rl", "p", "rv", "v", "r", "uct")
    """Players or plug-ins, roughly strongest first. The last is rated 0. `gnugo` needs GNU Go."""
    player_settings: dict[str, PluginSettings] = {}
    """Settings for each plug-in (under its name after the colon) and for `distributed`."""
    reach: PositiveInt | None = None
    """Each player meets this many of those after it in `players`; null is all. Paper: all."""

    @model_validator(mode="after")
    def _check_players(self) -> Self:
        if len(set(map(short_name, self.players))) < max(len(self.players), 2):
            raise ValueError("players must name at least two players, each once")
        return self


class PromoteSettings(Settings):
    model: ModelName | None = None
    """The registered model whose champion this run's model challenges. null promotes nothing."""
    stage: str | None = None
    """The trainer whose model that is. null takes policy-value, or else zero, or else sl-policy."""
    player: str = "alphago,sims=100"
    """How both models play, as in `keima match` but without `from=`."""
    first_opponent: str | None = None
    """The player that the first champion must beat. null is the starting model, or `random`."""
    margin: Annotated[float, Field(ge=1, le=800)] = 50
    """The lead in Elo that the test is to detect. A smaller one needs more games."""
    openings: PositiveInt = 500
    """The most openings to play, each with both colours. An undecided challenger is refused."""
    opening_moves: NonNegativeInt = 4
    """The number of seeded random moves that start each game."""
    games_per_block: PositiveInt = 16
    """The number of games in a block, which is one batch and the unit of resuming."""

    def extent(self) -> set[str]:
        return {"openings"}


class ZeroTournamentSettings(PoolSettings):
    uct_simulations: PositiveInt = 10_000
    """The number of simulations for each move of the `uct` player."""
    generations: Annotated[int, Field(ge=2)] = 20
    """The number of generations to rate, evenly spaced from first to last. The best is added."""
    reach: PositiveInt = 2
    """Each rated generation meets this many of those before it, and every anchor."""
    anchors: tuple[Literal[Anchor, "uniform"], ...] = ("random", "uct")
    """Fixed opponents; the last is rated 0. Go has `uct`, `gnugo`; chess and shogi, `uniform`."""
    simulations: PositiveInt = 1_600
    """The simulations for each move of a network or `uniform`, by the method of `zero.search`."""

    @model_validator(mode="after")
    def _check_anchors(self) -> Self:
        if len(set(self.anchors)) < max(len(self.anchors), 1):
            raise ValueError("anchors must name at least one player, each once")
        return self
