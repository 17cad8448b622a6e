"""The settings of ingestion."""

import datetime
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt

from keima.base.settings import BoardSize, Settings

_HeldOut = Annotated[float, Field(gt=0, lt=0.5)]
_ResultKind = Literal["points", "resignation", "draw", "time", "forfeit", "unknown"]


def _check_rank(text: str) -> str:
    if not re.fullmatch(r"\d\d?[kdp]", text):
        raise ValueError("a rank is written as 2k, 6d or 9p")
    return text


class Filters(Settings):
    least_rank: Annotated[str, AfterValidator(_check_rank)] | None = None
    """Of both players, such as "6d". Paper: 6d."""
    first_date: datetime.date | None = None
    """Earlier games are dropped."""
    last_date: datetime.date | None = None
    """Later games are dropped."""
    most_handicap: NonNegativeInt | None = None
    """0 keeps only even games."""
    komi: tuple[float, float] | None = None
    """The least and the most."""
    least_moves: NonNegativeInt = 0
    """Shorter games are dropped."""
    results: tuple[_ResultKind, ...] = ()
    """Kinds to keep, of points, resignation, draw, time, forfeit and unknown. [] keeps all."""


class IngestSettings(Settings):
    size: BoardSize | None = None
    """Games on other boards are dropped. null takes the commonest size. Paper: 19."""
    test_archives: tuple[str, ...] = ()
    """The archives that form the test split, as names or patterns such as `*2019_01*`."""
    test_from: datetime.date | None = None
    """Games from this date on form the test split."""
    test_share: _HeldOut = 0.035
    """The share of games to test on, if no archive or date is named. Paper: 1M of 29.4M moves."""
    validation_share: _HeldOut = 0.01
    """The share of games that learning curves are measured on. The paper has no such split."""
    filters: Filters = Filters()


class OwnershipSettings(Settings):
    rollouts: PositiveInt = 32
    """From the last position of each game, to find who owns each point."""
    other_sizes: tuple[BoardSize, ...] = ()
    """The archives' games on these boards are ingested and labelled too."""
