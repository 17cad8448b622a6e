"""The settings of the tournaments."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from keima.base.plugins import short_name
from keima.base.settings import PluginSettings, Settings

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
    """For each pairing; each is played with both colours."""
    opening_moves: NonNegativeInt = 4
    """Seeded random moves that start each game."""
    uct_simulations: PositiveInt = 100_000
    """For each move of the `uct` player."""
    gnugo_level: Annotated[int, Field(ge=0, le=10)] = 10
    """For the `gnugo` player. Paper: 10."""
    games_per_block: PositiveInt = 36
    """Games played in one batch. A block is the unit of sharding and of resuming."""

    def extent(self) -> set[str]:
        return {"openings"}


class TournamentSettings(PoolSettings):
    players: tuple[str, ...] = ("rvp", "rp", "vp", "rl", "p", "rv", "v", "r", "uct")
    """Roughly strongest first; plug-ins too. Ratings count from the last. `gnugo` needs GNU Go."""
    player_settings: dict[str, PluginSettings] = {}
    """Those of each plug-in, under its name after the colon, and the keys of `distributed`."""
    reach: PositiveInt | None = None
    """Each player meets the next so many in the list. null means everyone. Paper: everyone."""

    @model_validator(mode="after")
    def _check_players(self) -> Self:
        if len(set(map(short_name, self.players))) < max(len(self.players), 2):
            raise ValueError("players must name at least two players, each once")
        return self


class ZeroTournamentSettings(PoolSettings):
    uct_simulations: PositiveInt = 10_000
    """For each move of the `uct` player."""
    generations: Annotated[int, Field(ge=2)] = 20
    """So many are rated, evenly spaced from the first to the last. The best is rated too."""
    reach: PositiveInt = 2
    """Each meets so many of those before it, and every anchor."""
    anchors: tuple[Literal[Anchor, "uniform"], ...] = ("random", "uct")
    """Ratings count from the last. Go has `uct` and `gnugo`; chess and shogi have `uniform`."""
    simulations: PositiveInt = 1_600
    """For each move of a network or of `uniform`, by the method of `zero.search`."""

    @model_validator(mode="after")
    def _check_anchors(self) -> Self:
        if len(set(self.anchors)) < max(len(self.anchors), 1):
            raise ValueError("anchors must name at least one player, each once")
        return self
