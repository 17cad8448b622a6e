"""A disk-backed queue of MLflow writes, so that training goes on while the server is down.

Each entry is a folder with a JSON message and the files that go with it. Entries are delivered in
order, and delivering an entry twice has the same effect as delivering it once.
"""

import json
import os
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel

from keima.base.errors import KeimaError
from keima.base.files import atomic_write, digest, remove
from keima.base.progress import note, warn
from keima.models.registry.store import experiment_name, tracking_uri
from keima.stages.table import WORK

OUTBOX = "outbox"
FILES = "files"

_MESSAGE = "message.json"
_SECONDS_BETWEEN_TRIES = 30
_SECONDS_FOR_LAST_TRY = 90

Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]


class Address(BaseModel, frozen=True):
    """The identity of an MLflow run: the run whose tag `tag` has the value `key`.

    If there is no such run, one is created with this `name` and these `tags`.
    """

    tag: str
    key: str
    name: str
    tags: dict[str, str] = {}


class LogEntry(BaseModel, ser_json_inf_nan="constants"):
    """One queued write to an MLflow run."""

    format: Literal[1] = 1
    to: Address
    milliseconds: int = 0
    parent: Address | None = None
    params: dict[str, str] = {}
    tags: dict[str, str] = {}
    """The tags to set on the run. A tag with an empty value is removed from it."""
    step: int = 0
    metrics: dict[str, float] = {}
    curves: dict[str, dict[int, float]] = {}
    """Points of learning curves, by name and step. A point that is logged already is skipped."""
    status: Status | None = None
    model: dict[str, str] | None = None
    """If set, the entry's files become a version of a registered model, with these tags."""
    model_name: str = ""
    """The registered model's name. The default is `keima-STAGE`."""
    outputs: dict[str, str] = {}
    """The digest of each stage's output. The run gets links to the runs that made these outputs."""
    datasets: dict[str, str] = {}
    """The digest of each folder of games that the run reads."""


class PartlyDeliveredError(KeimaError):
    """An entry's metrics were logged, but its artifacts were not. Later entries are still sent."""


Deliver = Callable[[LogEntry, Path], None]
"""A function that writes an entry, and the folder of its files, to MLflow.

It raises an exception if the store cannot be reached.
"""


def original_workspace(root: Path) -> Path:
    """Return `root`, unless it is the copy that `dvc exp run --temp` makes and then deletes."""
    original = Path(os.environ.get("DVC_ROOT", root)).resolve()
    return original if root.resolve().is_relative_to(original / ".dvc/tmp") else root


class Outbox:
    """A workspace's queue of writes to the current MLflow store and experiment."""

    def __init__(self, root: Path) -> None:
        self._folder = (
            original_workspace(root) / WORK / OUTBOX / digest([tracking_uri(), experiment_name()])
        )
        self._posted = threading.Event()

    def entries(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*"))

    def post(self, entry: LogEntry, files: Iterable[Path] = (), under: str = "") -> None:
        """Queue an entry. Its files become artifacts of the run, in the folder `under`."""
        self._folder.mkdir(parents=True, exist_ok=True)
        now = time.time_ns()
        with atomic_write(self._folder / f"{now}-{uuid.uuid4().hex[:8]}") as draft:
            (draft / FILES / under).mkdir(parents=True)
            for file in files:
                shutil.copyfile(file, draft / FILES / under / file.name)
            stamped = entry.model_copy(update={"milliseconds": now // 10**6})
            (draft / _MESSAGE).write_text(stamped.model_dump_json(), encoding="utf-8")
        self._posted.set()

    def strays(self) -> list[Path]:
        """Return the workspace's entries that are queued for other stores or experiments."""
        return [f for f in self._folder.parent.glob("*/[0-9]*") if f.parent != self._folder]

    def adopt_strays(self) -> None:
        """Move the entries that are queued for other stores or experiments into this queue."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for entry in self.strays():
            entry.rename(self._folder / entry.name)

    def empty(self, deliver: Deliver, needed: Address | None = None) -> None:
        """Deliver all entries in order, and raise an exception if one fails.

        An entry that is only partly delivered stays in the queue, and later entries are still sent.
        If `needed` is given, a partial delivery to any other run is only a warning.
        """
        if not self.entries():
            return
        faults: list[tuple[str, str]] = []
        with FileLock(self._folder / "lock"):
            for folder in self.entries():
                if not (folder / _MESSAGE).exists():  # it was delivered already
                    remove(folder)
                elif entry := self._read(folder):
                    try:
                        deliver(entry, folder / FILES)
                    except PartlyDeliveredError as fault:
                        faults.append((entry.to.key, str(fault)))
                        continue
                    (folder / _MESSAGE).unlink()
                    remove(folder)
        for key, cause in faults:
            if needed is None or key == needed.key:
                raise KeimaError(cause)
        if faults:
            warn(faults[0][1])

    def _read(self, folder: Path) -> LogEntry | None:
        """Read an entry, or warn and return None if it cannot be delivered.

        A damaged entry is moved out of the queue. An entry in a newer format stays in the queue,
        for a newer version of Keima to send.
        """
        try:
            content = json.loads((folder / _MESSAGE).read_bytes())
            if content.get("format", 1) <= 1:
                return LogEntry.model_validate(content)
            warn(f"{folder} is of a newer format. Upgrade Keima to send it.")
        except (ValueError, TypeError, AttributeError, IsADirectoryError):
            aside = self._folder.parents[1] / f"{OUTBOX}.damaged" / folder.name
            aside.parent.mkdir(exist_ok=True)
            folder.rename(aside)
            warn(f"a write for MLflow is damaged. It is now {aside}.")
        return None

    @contextmanager
    def background_flush(self, deliver: Deliver) -> Iterator[None]:
        """Deliver in the background while the block runs, and try once more at its end."""
        closing = threading.Event()

        def flush() -> None:
            is_last = is_down = False
            while not is_last:
                closing.wait(_SECONDS_BETWEEN_TRIES) if is_down else self._posted.wait()
                self._posted.clear()
                is_last = closing.is_set()
                try:
                    self.empty(deliver)
                    is_down = False
                except Exception as fault:  # each kind of store has errors of its own
                    if not is_down:
                        warn(str(fault)[:300])
                    is_down = True

        thread = threading.Thread(target=flush, daemon=True)
        thread.start()
        try:
            yield
        finally:
            closing.set()
            self._posted.set()
            thread.join(_SECONDS_FOR_LAST_TRY)
            if self.entries():
                note("  MLflow's writes are queued. The next stage, or `keima sync`, sends them.")
