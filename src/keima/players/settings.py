"""The settings of the value network's games."""

from typing import Annotated

from pydantic import Field, PositiveInt

from keima.base.settings import Settings


class ValueGamesSettings(Settings):
    games: Annotated[int, Field(ge=3)] = 30_000_000
    """Paper: over 30M."""
    games_per_block: PositiveInt = 2_000
    """Games played in one batch. A block is the unit of sharding and of resuming."""
    latest_random_move: PositiveInt | None = None
    """The random move is one of the first so many. null scales the paper's 450 to the board."""
    positions_per_game: PositiveInt = 1
    """Others are drawn from those that follow the first, up to the same limit. Paper: 1."""
    held_out_every: Annotated[int, Field(ge=3)] = 100
    """Of every so many games, one goes to the validation split and one to the test split."""

    def extent(self) -> set[str]:
        return {"games"}
