"""Records of how long each stage took.

A stage's output contains no timings, so they are kept in `work/`.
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
"""The folder of recorded times. It has a file for each output, named by the output's digest."""


class Stopwatch:
    """A timer for one process of a stage.

    Each attempt and each shard of a stage saves its time in its own file in the work folder.
    """

    def __init__(self, work: Path, extent: int) -> None:
        """Start the timer.

        `extent` is how much work the stage is asked to do, such as its number of steps. Earlier
        attempts with a larger extent do not count towards this one's total.
        """
        self._file, self._extent = work / f"time-{extent}-{uuid.uuid4().hex}.json", extent
        self._started, self._at_step = time.monotonic(), dict[int, float]()
        self._earlier = _total(work, extent).seconds

    def mark(self, step: int) -> None:
        """Record how long the stage took to reach a step, including earlier attempts."""
        self._at_step[step] = self._earlier + time.monotonic() - self._started

    def save(self) -> None:
        own = StageTime(seconds=time.monotonic() - self._started, at_step=dict(self._at_step))
        with suppress(OSError):  # failing to save a time must not fail the stage
            _write(self._file, own)

    def total(self) -> StageTime:
        """Save this process's time, and return the total of the stage's attempts and shards."""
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
