"""The settings of ingestion."""

import datetime
from typing import Annotated

from pydantic import Field

from keima.base.settings import Settings

_HeldOut = Annotated[float, Field(gt=0, lt=0.5)]


class IngestSettings(Settings):
    size: Annotated[int, Field(ge=5, le=19)] | None = None
    """Games on other boards are dropped. null takes the commonest size. Paper: 19."""
    test_archives: tuple[str, ...] = ()
    """The archives that form the test split, as names or patterns such as `*2019_01*`."""
    test_from: datetime.date | None = None
    """Games from this date on form the test split."""
    test_share: _HeldOut = 0.035
    """The share of games to test on, if no archive or date is named. Paper: 1M of 29.4M moves."""
    validation_share: _HeldOut = 0.01
    """The share of games that learning curves are measured on. The paper has no such split."""
