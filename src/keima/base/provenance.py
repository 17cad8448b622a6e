"""Where a run's outputs came from, and how long they took. No stage's result depends on it."""

from pydantic import BaseModel


class StageTime(BaseModel):
    seconds: float = 0
    """Summed over its attempts and shards."""
    at_step: dict[int, float] = {}
    """The seconds that it had taken at each point of its curves."""


class Provenance(BaseModel):
    commit: str = ""
    """The workspace's."""
    data: str = ""
    code: str = ""
    times: dict[str, StageTime] = {}
    """Of the stages that ran in this workspace, or on its volume."""
