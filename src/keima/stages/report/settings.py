"""The settings of the report."""

from keima.base.settings import Count, Settings, Total


class ReportSettings(Settings):
    positions: Total = 20_000
    """The largest number of held-out positions to evaluate for a plot of error by move number."""
    rollouts: Count = 100
    """The number of rollouts whose outcomes are averaged for each position. Paper: 100."""
