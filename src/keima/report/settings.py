"""The settings of the report."""

from pydantic import PositiveInt

from keima.base.settings import Settings


class ReportSettings(Settings):
    positions: PositiveInt = 20_000
    """The most held-out positions to evaluate for each plot of error by move number."""
    rollouts: PositiveInt = 100
    """Rollouts averaged for each position. Paper: 100."""
