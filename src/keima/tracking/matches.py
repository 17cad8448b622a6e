"""A match or tournament of the command line, in MLflow."""

import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.tracking.outbox import Address, LogEntry
from keima.tracking.runs import as_params


def log_match(
    name: str, key: str, settings: dict[str, Any], figures: dict[str, float], folder: Path
) -> None:
    """It is one run, however often its command is repeated."""
    from keima.tracking.client import deliver  # MLflow takes seconds to import

    entry = LogEntry(
        to=Address(tag="keima.event", key=key, name=name),
        milliseconds=round(time.time() * 1000),
        params=as_params(settings),
        metrics=figures,
        status="FINISHED",
    )
    with tempfile.TemporaryDirectory() as files:
        for file in folder.glob("*.json"):
            shutil.copy(file, files)
        try:
            deliver(entry, Path(files))
        except KeimaError as error:
            note(f"warning: {error} The same command logs the result later.", style="yellow")
