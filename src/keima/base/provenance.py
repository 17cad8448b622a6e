"""The record of where a pipeline run's outputs came from, and how long they took to make.

The record is only for information: no stage's result depends on it.
"""

from pydantic import BaseModel


class StageTime(BaseModel):
    seconds: float = 0
    """The pipeline stage's running time, summed over its restarts and its parallel parts."""
    at_step: dict[int, float] = {}
    """The seconds for which the stage had run, by each training step at which it logged metrics."""


class Provenance(BaseModel):
    commit: str = ""
    """The Git commit that holds this run's settings, input games and source code, or "" if none."""
    data: str = ""
    """A hash of the files of game records that the pipeline run was given."""
    code: str = ""
    """A hash of the source code that the pipeline ran."""
    times: dict[str, StageTime] = {}
    """The running time of each pipeline stage, by name.

    It covers the stages that ran in this run's folder or, on a cluster, on its shared volume.
    """
