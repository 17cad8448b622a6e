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
from importlib import import_module
from importlib.util import find_spec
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
    """The values of learning curves, by curve name and then by step.

    A step that MLflow already has for a curve is skipped.
    """
    status: Status | None = None
    model: dict[str, str] | None = None
    """The tags for a new version of a registered model, or None to register nothing.

    The version is made from the files that were queued with this entry.
    """
    model_name: str = ""
    """The name of the registered model that gets the new version, if `model` is set.

    If it is empty, the name is `keima-` followed by the stage's name.
    """
    outputs: dict[str, str] = {}
    """The hash of each stage's output, by stage name.

    The MLflow run that this entry writes to gets a link to the run that made each output.
    """
    datasets: dict[str, str] = {}
    """The hash of each folder of games that the run reads, by path. Each is logged as a dataset."""


class PartlyDeliveredError(KeimaError):
    """The error raised when MLflow accepts a queued write's metrics, but not its files.

    It does not stop the later writes in the queue from being sent.
    """


Deliver = Callable[[LogEntry, Path], None]
"""A function that sends MLflow one queued write, with the folder of the files that go with it.

It raises an exception if the store cannot be reached.
"""


def original_workspace(root: Path) -> Path:
    """Return the workspace that `root` is a temporary copy of, or `root` itself if it is no copy.

    `dvc exp run --temp` runs the stages in such a copy, and then deletes it.
    """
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
        """Queue a write to an MLflow run.

        `files` will become artifacts of the run, in the artifact folder `under`.
        """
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
        """Return the folder of each write that is queued for another MLflow store or experiment."""
        return [f for f in self._folder.parent.glob("*/[0-9]*") if f.parent != self._folder]

    def adopt_strays(self) -> None:
        """Move the writes that wait for another MLflow store or experiment into this queue."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for entry in self.strays():
            entry.rename(self._folder / entry.name)

    def empty(self, deliver: Deliver, needed: Address | None = None) -> None:
        """Send all queued writes to MLflow in order, and raise an exception if one fails.

        If MLflow accepts a write's metrics but not its files, the write stays in the queue, the
        later ones are still sent, and the exception is raised at the end. If `needed` names an
        MLflow run, such a failure for any other run is only a warning.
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
        """Read the queued write in `folder`, or warn and return None if it cannot be read.

        A damaged write is moved out of the queue. One in a newer format stays in the queue, for a
        newer version of Keima to send.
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
        """Send queued writes to MLflow from a background thread during the `with` block.

        One last attempt is made when the block ends. Writes that fail stay in the queue.
        """
        # MLflow's first HTTP request imports IPython if it is installed. matplotlib crashes if
        # another thread is half-way through that import.
        if tracking_uri().startswith("http") and find_spec("IPython"):
            import_module("IPython")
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
