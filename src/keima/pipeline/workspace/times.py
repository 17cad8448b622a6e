"""Records of how long each stage of the pipeline took.

They are kept in the workspace's `work/` folder, since a stage's output contains no timings.
"""

import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from keima.base.files import atomic_write
from keima.base.provenance import StageTime
from keima.stages.table import WORK

TIMES = f"{WORK}/times"
"""The folder that records how long each stage's output took to make.

It has a file for each output, named by the output's hash.
"""


class Stopwatch:
    """A timer for one process of a stage.

    A stage may be interrupted and resumed, or divided among several processes. Each process saves
    its time in its own file in the stage's work folder, and the stage's time is their sum.
    """

    def __init__(self, work: Path, extent: int) -> None:
        """Start the timer, for the stage whose checkpoints and other work files are in `work`.

        `extent` is how much work the stage is asked to do, such as its number of training steps.
        Earlier processes that were asked to do more than that do not count towards the total.
        """
        self._file, self._extent = work / f"time-{extent}-{uuid.uuid4().hex}.json", extent
        self._started, self._at_step = time.monotonic(), dict[int, float]()
        self._earlier = _total(work, extent).seconds

    def mark(self, step: int) -> None:
        """Record how long training took to reach `step`, including the time before any restart."""
        self._at_step[step] = self._earlier + time.monotonic() - self._started

    def save(self) -> None:
        own = StageTime(seconds=time.monotonic() - self._started, at_step=dict(self._at_step))
        with suppress(OSError):  # failing to save a time must not fail the stage
            _write(self._file, own)

    def total(self) -> StageTime:
        """Save this process's time, and return the total time of all the stage's processes.

        The total includes earlier processes that were interrupted, and any that shared the work.
        """
        self.save()
        return _total(self._file.parent, self._extent)


def record_time(root: Path, output: str, taken: StageTime) -> None:
    """Save the time that it took to make the output whose digest is `output`."""
    _write(root / TIMES / f"{output}.json", taken)


def read_times(root: Path, outputs: Mapping[str, str]) -> dict[str, StageTime]:
    """Return the time that each stage took, given the digest of each stage's output.

    A stage whose output was made in another workspace has no recorded time, and is left out.
    """
    found = {stage: _read(root / TIMES / f"{each}.json") for stage, each in outputs.items()}
    return {stage: each for stage, each in found.items() if each.seconds}


def _total(work: Path, extent: int) -> StageTime:
    parts = [
        _read(file) for file in work.glob("time-*-*.json") if int(file.name.split("-")[1]) <= extent
    ]
    marks = sorted(mark for part in parts for mark in part.at_step.items())
    return StageTime(seconds=sum(part.seconds for part in parts), at_step=dict(marks))


def _read(file: Path) -> StageTime:
    with suppress(OSError, ValueError):
        return StageTime.model_validate_json(file.read_bytes())
    return StageTime()


def _write(file: Path, content: StageTime) -> None:
    with atomic_write(file) as draft:
        draft.write_text(content.model_dump_json(), encoding="utf-8")
