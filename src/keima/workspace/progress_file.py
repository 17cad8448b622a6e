"""A running stage's progress, as a file in its work folder, for `keima status`."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from keima.base.progress import Counter, observed_by

_FILE = "progress.json"
_SECONDS_BETWEEN_WRITES = 1


class ProgressFile:
    def __init__(self, work: Path) -> None:
        self._path = work / _FILE
        self._written, self._depth = 0.0, -1

    @contextmanager
    def recording(self) -> Iterator[None]:
        self._write(())  # a killed stage may have left its own
        try:
            with observed_by(self._write):
                yield
        finally:
            self._path.unlink(missing_ok=True)

    def _write(self, counters: tuple[Counter, ...]) -> None:
        """It is not worth an fsync, nor a failed stage."""
        now = time.monotonic()
        if len(counters) != self._depth or now - self._written >= _SECONDS_BETWEEN_WRITES:
            self._written, self._depth = now, len(counters)
            with suppress(OSError):
                draft = self._path.with_suffix(".new")
                draft.write_text(json.dumps([asdict(counter) for counter in counters]))
                draft.replace(self._path)

    def read(self) -> list[Counter]:
        with suppress(OSError, ValueError):
            return [Counter(**fields) for fields in json.loads(self._path.read_text())]
        return []
