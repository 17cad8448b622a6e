"""The settings of the report."""

from pydantic import PositiveInt

from keima.base.settings import Settings


class ReportSettings(Settings):
    positions: PositiveInt = 20_000
    """The largest number of held-out positions to evaluate for a plot of error by move number."""
    rollouts: PositiveInt = 100
    """The number of rollouts whose outcomes are averaged for each position. Paper: 100."""
