"""How long stages took. An output holds no time, so that is kept in `work/`."""

import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from keima.base.files import atomic_write
from keima.base.provenance import StageTime
from keima.stages.table import WORK

TIMES = f"{WORK}/times"
"""Has a file for each output, named by its digest."""


class Stopwatch:
    """Of one process. Each attempt and shard of a stage has a file in its work folder."""

    def __init__(self, work: Path, extent: int) -> None:
        """Attempts with a larger `extent`, such as more steps, do not count towards this one."""
        self._file, self._extent = work / f"time-{extent}-{uuid.uuid4().hex}.json", extent
        self._started, self._at_step = time.monotonic(), dict[int, float]()
        self._earlier = _total(work, extent).seconds

    def mark(self, step: int) -> None:
        self._at_step[step] = self._earlier + time.monotonic() - self._started

    def save(self) -> None:
        own = StageTime(seconds=time.monotonic() - self._started, at_step=dict(self._at_step))
        with suppress(OSError):  # a time is not worth a failed stage
            _write(self._file, own)

    def total(self) -> StageTime:
        """Of all the stage's attempts and shards."""
        self.save()
        return _total(self._file.parent, self._extent)


def record_time(root: Path, output: str, taken: StageTime) -> None:
    _write(root / TIMES / f"{output}.json", taken)


def read_times(root: Path, outputs: Mapping[str, str]) -> dict[str, StageTime]:
    """`outputs` are digests, by stage. One that was made elsewhere is left out."""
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
