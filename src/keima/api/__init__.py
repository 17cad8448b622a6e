"""Keima for scripts and notebooks: starting a run, reading its results, and searching."""

from keima.api.positions import SearchSummary, search
from keima.api.runs import RunResults, read_run, run

__all__ = ["RunResults", "SearchSummary", "read_run", "run", "search"]
