"""The Python API for scripts and notebooks: training, reading results, and searching positions."""

from keima.api.positions import SearchSummary, search
from keima.api.runs import RunResults, read_run, run

__all__ = ["RunResults", "SearchSummary", "read_run", "run", "search"]
