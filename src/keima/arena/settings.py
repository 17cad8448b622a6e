"""The settings of the tournaments."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from keima.base.plugins import short_name
from keima.base.settings import Count, ModelName, PluginSettings, Settings, Total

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
    openings: Count = 100
    """The number of random openings that each pair of players plays, once with each colour."""
    opening_moves: NonNegativeInt = 4
    """The number of seeded random moves that start each game."""
    uct_simulations: Total = 100_000
    """The number of simulations for each move of the `uct` player."""
    gnugo_level: Annotated[int, Field(ge=0, le=10)] = 10
    """The level of the `gnugo` player. Paper: 10."""
    games_per_block: Total = 36
    """The number of games played as one batch. Work is divided and resumed in these blocks."""

    def extent(self) -> set[str]:
        return {"openings"}


class TournamentSettings(PoolSettings):
    players: tuple[str, ...] = ("rvp", "rp", "vp", "rl", "p", "rv", "v", "r", "uct")
    """Players or plug-ins, roughly strongest first. The last has Elo 0. `gnugo` needs GNU Go."""
    player_settings: dict[str, PluginSettings] = {}
    """Options for `distributed` and for each plug-in player, keyed by NAME for `module:NAME`."""
    reach: PositiveInt | None = None
    """Each player plays this many of the next ones in `players`. null means all. Paper: all."""

    @model_validator(mode="after")
    def _check_players(self) -> Self:
        if len(set(map(short_name, self.players))) < max(len(self.players), 2):
            raise ValueError("players must name at least two players, each once")
        return self


class PromoteSettings(Settings):
    model: ModelName | None = None
    """The MLflow model whose `champion` version this run's model may replace. null skips this."""
    stage: str | None = None
    """The stage whose model is promoted. null is the first of policy-value, zero and sl-policy."""
    player: str = "alphago,sims=100"
    """The player that both the new model and the champion play as, written without `from=`."""
    first_opponent: str | None = None
    """The opponent if there is no champion yet. null is the run's starting model, or `random`."""
    margin: Annotated[float, Field(ge=1, le=800)] = 50
    """The Elo lead over the champion that the match must detect. A smaller one takes more games."""
    openings: Count = 500
    """The most openings to play, with both colours. If still undecided, the champion stays."""
    opening_moves: NonNegativeInt = 4
    """The number of seeded random moves that start each game."""
    games_per_block: Total = 16
    """The number of games played as one batch. Work is divided and resumed in these blocks."""

    def extent(self) -> set[str]:
        return {"openings"}


class ZeroTournamentSettings(PoolSettings):
    uct_simulations: Total = 10_000
    """The number of simulations for each move of the `uct` player."""
    generations: Annotated[int, Field(ge=2)] = 20
    """The number of evenly spaced generations to rate. The best generation is rated as well."""
    reach: PositiveInt = 2
    """The number of earlier generations that each generation plays against, besides `anchors`."""
    anchors: tuple[Literal[Anchor, "uniform"], ...] = ("random", "uct")
    """Fixed opponents, the last at Elo 0: `random`, `uct` or `gnugo` (Go), `uniform` (not Go)."""
    simulations: Total = 1_600
    """The simulations per move for each generation and `uniform`. They search as `zero.search`."""

    @model_validator(mode="after")
    def _check_anchors(self) -> Self:
        if len(set(self.anchors)) < max(len(self.anchors), 1):
            raise ValueError("anchors must name at least one player, each once")
        return self
