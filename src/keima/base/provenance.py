"""Where a run's outputs came from, and how long they took. No stage's result depends on it."""

from pydantic import BaseModel


class StageTime(BaseModel):
    seconds: float = 0
    """The stage's running time, summed over its attempts and shards."""
    at_step: dict[int, float] = {}
    """The stage's running time so far, in seconds, at each step of its training curves."""


class Provenance(BaseModel):
    commit: str = ""
    """The workspace's Git commit, if that commit has the run's settings, games and sources."""
    data: str = ""
    """The digest of the input games."""
    code: str = ""
    """The digest of the code."""
    times: dict[str, StageTime] = {}
    """The running time of each stage that ran in this workspace, or on its volume."""
