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

    def __init__(self, work: Path) -> None:
        self._file, self._started = work / f"time-{uuid.uuid4().hex}.json", time.monotonic()
        self._earlier, self._at_step = _total(work).seconds, dict[int, float]()

    def mark(self, step: int) -> None:
        self._at_step[step] = self._earlier + time.monotonic() - self._started

    def save(self) -> None:
        own = StageTime(seconds=time.monotonic() - self._started, at_step=dict(self._at_step))
        with suppress(OSError):  # a time is not worth a failed stage
            _write(self._file, own)

    def finish(self, root: Path, output: str) -> StageTime:
        """Record the stage's whole time under the digest of its output."""
        self.save()
        _write(root / TIMES / f"{output}.json", total := _total(self._file.parent))
        return total


def read_times(root: Path, outputs: Mapping[str, str]) -> dict[str, StageTime]:
    """`outputs` are digests, by stage. One that was made elsewhere is left out."""
    found = {stage: _read(root / TIMES / f"{each}.json") for stage, each in outputs.items()}
    return {stage: each for stage, each in found.items() if each.seconds}


def _total(work: Path) -> StageTime:
    parts = [_read(file) for file in work.glob("time-*.json")]
    marks = sorted(mark for part in parts for mark in part.at_step.items())
    return StageTime(seconds=sum(part.seconds for part in parts), at_step=dict(marks))


def _read(file: Path) -> StageTime:
    with suppress(OSError, ValueError):
        return StageTime.model_validate_json(file.read_bytes())
    return StageTime()


def _write(file: Path, content: StageTime) -> None:
    with atomic_write(file) as draft:
        draft.write_text(content.model_dump_json(), encoding="utf-8")
