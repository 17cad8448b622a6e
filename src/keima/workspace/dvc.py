"""DVC: the graph as `dvc.yaml`, and the few things that Keima asks DVC to do."""

import logging
import os
import re
import shutil
import sqlite3
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from keima.base.errors import KeimaError
from keima.base.signals import lead
from keima.base.urls import without_login
from keima.stages.table import DATA, OUT, Stage

GRAPH, LOCK, DATA_FILE = "dvc.yaml", "dvc.lock", f"{DATA}.dvc"
CODE_STAGE, SOURCES = "code", "src"
LISTINGS = f"{OUT}/{CODE_STAGE}"
SETUP = {
    ".dvc/config": "[core]\n    analytics = False\n    check_update = False\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "__pycache__\n*.so\n.DS_Store\n",
}
"""What `dvc init` makes. Written one by one, they cannot be left half made."""

_HEADER = "# Written by `keima init` from the stage table. Edits here are overwritten.\n"
_REMOTE = "store"


def graph(stages: Sequence[Stage]) -> str:
    """The text of `dvc.yaml`. A stage depends on the listing of its code, not on the sources."""
    entries: dict[str, Any] = {
        CODE_STAGE: {
            "cmd": f"keima stage {CODE_STAGE}",
            "deps": [f"{SOURCES}/keima", f"{SOURCES}/native"],
            "outs": [LISTINGS],
        }
    }
    if any(stage.generations for stage in stages):  # these decide which stages there are to list
        entries[CODE_STAGE]["params"] = ["generations", "generations_per_stage", "zero.start"]
    for stage in stages:
        # The report closes the MLflow run of this very code, so any stage's code concerns it.
        listing = LISTINGS if stage is stages[-1] else f"{LISTINGS}/{stage.name}.txt"
        entries[stage.name] = {
            "cmd": f"keima stage {stage.name}",
            "deps": [*stage.inputs.values(), listing],
            "params": list(stage.settings),
            "outs": [stage.output],
        }
    content = {
        "stages": entries,
        "metrics": [f"{stages[-1].output}/metrics.json"],
        "plots": [
            {f"{s.output}/curves.csv": {"x": "step", "y": list(s.plots), "title": s.name}}
            for s in stages
            if s.plots
        ],
    }
    return _HEADER + yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=100)


def add_data(root: Path) -> None:
    with _repo(root) as repo:
        repo.add(DATA)


def pinned_data(root: Path) -> tuple[int, int] | None:
    """The number of files and of bytes that `data.dvc` records, if there is one."""
    try:
        entry = yaml.safe_load((root / DATA_FILE).read_bytes())["outs"][0]
    except (FileNotFoundError, yaml.YAMLError, LookupError, TypeError):
        return None
    return entry.get("nfiles"), entry.get("size")


def read_pin(file: Path) -> tuple[str, str]:
    """The hash of the folder that a `.dvc` file pins, and its repository's default remote or ""."""
    try:
        pin = yaml.safe_load(file.read_bytes())["outs"][0]["md5"]
    except (yaml.YAMLError, LookupError, TypeError):
        pin = ""
    if not is_pin(pin):
        raise KeimaError(f"{file} pins no folder. Name the {DATA_FILE} of a workspace.")
    with _repo(file.absolute().parent) as repo:
        remote = repo.config["remote"].get(repo.config["core"].get("remote"), {})
        return pin, remote.get("url", "")


def is_pin(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(r"[0-9a-f]{32}\.dir", text))


def fetch_folder(pin: str, remote: str, target: Path) -> None:
    """Copy a folder out of a remote, by its hash."""
    from dvc.repo import Repo

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with _errors():
            Repo.init(name, no_scm=True).close()
        pinned = {"outs": [{"md5": pin, "hash": "md5", "path": DATA}]}
        (scratch / DATA_FILE).write_text(yaml.safe_dump(pinned))
        set_remote(scratch, remote)
        pull(scratch)
        shutil.copytree(scratch / DATA, target)


def set_remote(root: Path, url: str) -> None:
    with _repo(root) as repo, repo.config.edit() as config:
        config["remote"][_REMOTE] = {"url": url}
        config["core"]["remote"] = _REMOTE


def use_hard_links(root: Path) -> None:
    """DVC's cache then takes no room of its own, and outputs become read-only."""
    with _repo(root) as repo, repo.config.edit("local") as config:
        config["cache"]["type"] = "hardlink,copy"


def check_remote(root: Path) -> str | None:
    """Return the default remote's address, if there is one. It takes no lock on the workspace."""
    with _repo(root) as repo:
        if not (name := repo.config["core"].get("remote")):
            return None
        if name not in repo.config["remote"]:
            raise KeimaError(f"DVC's default remote `{name}` is not defined. Use `dvc remote add`.")
        with _remote_errors(repo, "reach", ""):
            remote = repo.cloud.get_remote()
            if remote.fs.protocol == "local":  # DVC makes the folder when it first pushes
                folder = Path(remote.path)
                tempfile.TemporaryFile(
                    dir=next(filter(Path.exists, [folder, *folder.parents]))
                ).close()
            else:
                with suppress(FileNotFoundError):  # likewise
                    remote.fs.ls(remote.path)
        return without_login(repo.config["remote"][name]["url"])


def commit(root: Path, stage: str | None = None) -> None:
    """Record the outputs as they stand: those of one stage, or all."""
    with _repo(root) as repo:
        repo.commit(stage, force=True)


def push(root: Path, target: str | None = None) -> None:
    with _repo(root) as repo, _remote_errors(repo, "push to", ""):
        repo.push(target)


def pull(root: Path) -> None:
    with _repo(root) as repo, _remote_errors(repo, "fetch from", ", and that `dvc push` has run"):
        repo.pull()


def changed_stages(root: Path) -> set[str]:
    """As `dvc status` lists them, `data.dvc` included."""
    with _repo(root) as repo:
        return set(repo.status())


def reproduce(root: Path) -> int:
    """`dvc repro`. Return the exit status of the stage that failed, which has said why, or 0."""
    from dvc.exceptions import ReproductionError
    from dvc.stage.exceptions import StageCmdFailedError

    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    lead()
    with _repo(root) as repo:
        try:
            repo.reproduce()
        except ReproductionError as error:
            if not isinstance(error.__cause__, StageCmdFailedError):
                raise
            status = re.search(r"exited with (-?\d+)", str(error.__cause__))
            code = int(status[1]) if status else 1
            return code if code > 0 else 128 - code
    return 0


@contextmanager
def _repo(root: Path) -> Iterator[Any]:
    from dvc.repo import Repo

    with _errors(), chdir(root), Repo() as repo:
        yield repo


@contextmanager
def _errors() -> Iterator[None]:
    """Keep DVC's chatter off standard output, and its errors to one line."""
    from dvc.exceptions import DvcException

    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        yield
    except (DvcException, sqlite3.Error) as error:
        if isinstance(error.__cause__, OSError):
            raise error.__cause__ from None
        cause = f"{error}: {error.__cause__}" if error.__cause__ else str(error)
        raise KeimaError(f"DVC stopped: {' '.join(cause.split())}") from error


@contextmanager
def _remote_errors(repo: Any, action: str, advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each kind of storage has errors of its own
        url = without_login(repo.config["remote"][repo.config["core"]["remote"]]["url"])
        cause = " ".join(str(error).split())[:200]
        raise KeimaError(
            f"Cannot {action} {url} ({cause}). Check the remote and its credentials{advice}."
        ) from error
