"""The settings for importing games: which ones to keep, and how to split them for training."""

import datetime
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt

from keima.base.settings import BoardSize, Count, Settings
from keima.go.sgf_text import charset_named

_HeldOut = Annotated[float, Field(gt=0, lt=0.5)]
_ResultKind = Literal["points", "resignation", "draw", "time", "forfeit", "unknown"]


def _check_rank(text: str) -> str:
    if not re.fullmatch(r"\d\d?[kdp]", text):
        raise ValueError("a rank is written as 2k, 6d or 9p")
    return text


class Filters(Settings):
    least_rank: Annotated[str, AfterValidator(_check_rank)] | None = None
    """Games are dropped unless both players have at least this rank, such as "6d". Paper: 6d."""
    first_date: datetime.date | None = None
    """Games played before this date are dropped."""
    last_date: datetime.date | None = None
    """Games played after this date are dropped."""
    most_handicap: NonNegativeInt | None = None
    """Games with more handicap stones than this are dropped. 0 keeps only even games."""
    komi: tuple[float, float] | None = None
    """The lowest and the highest komi of the games to keep."""
    least_moves: NonNegativeInt = 0
    """Games with fewer moves than this are dropped."""
    results: tuple[_ResultKind, ...] = ()
    """The results to keep: points, resignation, draw, time, forfeit or unknown. [] keeps all."""
    exclude_accounts: tuple[str, ...] = ()
    """Games of these players are dropped. Each is an account name, or a pattern like "HiraBot*"."""
    most_games_per_account: PositiveInt | None = None
    """The most games to keep of any one player's account. The games read first are kept."""


def _known_encoding(name: str) -> str:
    charset_named(name)
    return name


class IngestSettings(Settings):
    size: BoardSize | None = None
    """The board size of the games to keep. null takes the commonest size. Paper: 19."""
    test_archives: tuple[str, ...] = ()
    """The archives whose games are the test split, as file names or patterns like `*2019_01*`."""
    test_from: datetime.date | None = None
    """Games from this date on form the test split."""
    test_share: _HeldOut = 0.035
    """The share of games to test on if no test archive or date is set. Paper: 1M of 29.4M moves."""
    validation_share: _HeldOut = 0.01
    """The share of games held out for validation during training. The paper has no such split."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """The encoding of records that are not Unicode, such as `gbk` or `big5`. null guesses it."""
    filters: Filters = Filters()


class OwnershipSettings(Settings):
    rollouts: Count = 32
    """The number of rollouts from each game's last position, to find who owns each point."""
    other_sizes: tuple[BoardSize, ...] = ()
    """Board sizes, besides the main one, whose games are also imported and get ownership labels."""
