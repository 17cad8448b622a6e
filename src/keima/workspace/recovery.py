"""One command at a time in a workspace, and the repair of what a kill leaves of DVC's files.

DVC writes its lock files in place, so a kill or a full disk can cut them short.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from keima.base.errors import KeimaError
from keima.base.files import exclusive
from keima.base.progress import note
from keima.stages.table import WORK
from keima.workspace import dvc

_BUSY = "Another command is running in {}. Wait for it, or use another folder."


@contextmanager
def claim(root: Path) -> Iterator[None]:
    with exclusive(root / ".dvc/tmp/keima.lock", _BUSY.format(root.absolute()), seconds=1):
        _release_dead_holders(root)
        _set_aside_damaged(root, dvc.LOCK, "stages")
        _set_aside_damaged(root, dvc.DATA_FILE, "outs")
        yield


def _release_dead_holders(root: Path) -> None:
    """DVC goes by process numbers alone, which a restarted machine gives out again."""
    file = root / ".dvc/tmp/rwlock"
    with suppress(FileNotFoundError, ValueError, KeyError):
        locks, written = json.loads(file.read_bytes()), file.stat().st_mtime
        holders = [*locks["write"].values(), *(h for each in locks["read"].values() for h in each)]
        if any(_is_running(holder["pid"], since=written) for holder in holders):
            raise KeimaError(_BUSY.format(root.absolute()))
    file.unlink(missing_ok=True)


def _is_running(pid: int, since: float) -> bool:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        is_alive = process.status() != psutil.STATUS_ZOMBIE and process != psutil.Process()
        return is_alive and process.create_time() <= since + 1
    return False


def _set_aside_damaged(root: Path, name: str, key: str) -> None:
    """DVC makes either file again: from the games, or from its cache of finished stages."""
    file = root / name
    if not file.exists():
        return
    content = file.read_bytes()
    if b"<<<<<<<" in content:
        raise KeimaError(f"{file} has a merge conflict. Resolve it.")
    with suppress(yaml.YAMLError, LookupError, TypeError, AttributeError):
        entries = yaml.safe_load(content)[key]
        outs = entries if key == "outs" else [o for s in entries.values() for o in s["outs"]]
        if content.endswith(b"\n") and all(out["path"] for out in outs):
            return
    aside = root / WORK / f"{name}.damaged"
    aside.parent.mkdir(exist_ok=True)
    file.replace(aside)
    note(f"{file} was cut short. It is now {aside}, and will be made again.")
