"""Everything that knows DVC: its documented commands, and its documented file formats."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from keima.base.errors import KeimaError
from keima.base.process import KILLED, supervise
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
"""The files of `dvc init`. Keima writes each atomically, so that a kill leaves none half made."""

_HEADER = "# Written by `keima init` from the stage table. Edits here are overwritten.\n"
# With -P, a workspace's own files cannot stand in for the modules that DVC imports.
_DVC = (sys.executable, "-P", "-m", "dvc")


def graph(stages: Sequence[Stage]) -> str:
    """The text of `dvc.yaml`. A stage depends on its code's listing and the settings it reads."""
    from keima.workspace.code import Sources  # `keima doctor` must start with a broken core

    sources = Sources()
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
        # The report closes the parent MLflow run, whose key covers the code of all stages.
        listing = LISTINGS if stage is stages[-1] else f"{LISTINGS}/{stage.name}.txt"
        entries[stage.name] = {
            "cmd": f"keima stage {stage.name}",
            "deps": [*stage.inputs.values(), listing],
            "params": sources.settings(stage),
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


def reproduce(root: Path) -> int:
    """Run `dvc repro`. Return 0, or the exit status of a stage that failed and has said why."""
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    status, stage_status = supervise([*_DVC, "repro", "--quiet"], root)
    if status and stage_status == KILLED:
        raise KeimaError("A stage was killed, perhaps for lack of memory. Run again to resume.")
    if status and not stage_status:
        _run(root, "status")  # it raises DVC's own error, if the cause is still there
        raise KeimaError("DVC stopped between stages. Is the disk full? `dvc repro` says more.")
    return stage_status if status else 0


def add_data(root: Path) -> None:
    _run(root, "add", DATA)


def commit(root: Path, *stages: str) -> None:
    """Record the present outputs of some stages, or of all."""
    _run(root, "commit", "--force", *stages)


def changed_stages(root: Path) -> set[str]:
    """The stages that `dvc status` lists, including `data.dvc`."""
    return set(json.loads(_run(root, "status", "--json")))


def use_hard_links(root: Path) -> None:
    """Let the cache share its files with the outputs, which become read-only."""
    _run(root, "config", "--local", "cache.type", "hardlink,copy")


def set_remote(root: Path, url: str) -> None:
    _run(root, "remote", "add", "--default", "--force", "--", "store", url)


def push(root: Path, *targets: str) -> None:
    with _remote_errors(root, "push to"):
        _run(root, "push", *targets)


def pull(root: Path) -> None:
    with _remote_errors(root, "fetch from", ", and that `dvc push` has run"):
        _run(root, "pull")


def check_remote(root: Path) -> str:
    """Try the default remote, and return its address or "". This does not lock the workspace."""
    url = _remote_url(root)
    with _remote_errors(root, "reach"):
        if "://" in url:
            with _scratch_repository(text_hash("")) as scratch:  # DVC asks the remote for this file
                for config in (root / ".dvc").glob("config*"):
                    shutil.copy(config, scratch / ".dvc")
                _run(scratch, "config", "core.no_scm", "true")
                _run(scratch, "status", "--cloud")
        elif url:  # DVC makes the folder when it first pushes
            nearest = next(filter(Path.exists, [Path(url), *Path(url).parents]))
            tempfile.TemporaryFile(dir=nearest).close()
    return without_login(url)


def fetch_folder(pin: str, remote: str, target: Path) -> None:
    """Copy a folder out of a remote, by its hash."""
    with _scratch_repository(pin) as scratch:
        set_remote(scratch, remote)
        pull(scratch)
        shutil.copytree(scratch / DATA, target)


def is_pin(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(r"[0-9a-f]{32}\.dir", text))


def read_pin(file: Path) -> tuple[str, str]:
    """The hash of the folder that a `.dvc` file pins, and its repository's default remote or ""."""
    content = read_file(file.resolve(strict=True))
    if not (content and is_pin(pin := content["outs"][0]["md5"])):
        raise KeimaError(f"{file} pins no folder. Name the {DATA_FILE} of a workspace.")
    folder = file.absolute().parent
    return pin, _remote_url(folder / _run(folder, "root").strip())


def read_file(file: Path) -> dict[str, Any] | None:
    """The content of `dvc.lock` or a `.dvc` file, or None if it is missing or truncated."""
    with suppress(FileNotFoundError, yaml.YAMLError, LookupError, TypeError, AttributeError):
        content: dict[str, Any] = yaml.safe_load(text := file.read_bytes())
        stages = content["stages"].values() if file.name == LOCK else [content]
        outs = [out for stage in stages for out in stage["outs"]]
        if text.endswith(b"\n") and outs and all(out["path"] and out["md5"] for out in outs):
            return content
    return None


def cached_text(root: Path, md5: str) -> str:
    """The file with this hash in the workspace's cache, or "" if there is none."""
    file = root / ".dvc/cache/files/md5" / md5[:2] / md5[2:]
    return file.read_text() if file.exists() else ""


def text_hash(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def folder_hash(files: Mapping[str, str]) -> str:
    """DVC's hash of a folder is that of its `.dir` file, which lists the hash of each file."""
    entries = [{"md5": files[name], "relpath": name} for name in sorted(files)]
    return f"{text_hash(json.dumps(entries))}.dir"


def _run(root: Path, *arguments: str) -> str:
    """Run a DVC command and return its output. An error's first paragraph is passed on."""
    result = subprocess.run(
        [*_DVC, *arguments], cwd=root, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if result.returncode:
        paragraph = result.stderr.strip().partition("\n\n")[0]
        raise KeimaError(f"`dvc {arguments[0]}` failed: {' '.join(paragraph.split())}")
    return result.stdout


def _remote_url(root: Path) -> str:
    lines = _run(root, "config", "--list").splitlines()
    config = {key: value for key, _, value in (line.partition("=") for line in lines)}
    if not (name := config.get("core.remote")):
        return ""
    if not (url := config.get(f"remote.{name}.url")):
        raise KeimaError(f"DVC's default remote `{name}` is not defined. Use `dvc remote add`.")
    return url if "://" in url else str((root / ".dvc" / Path(url).expanduser()).resolve())


@contextmanager
def _remote_errors(root: Path, action: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except (KeimaError, OSError) as error:
        raise KeimaError(
            f"Cannot {action} {without_login(_remote_url(root))} ({error!s:.300}). "
            f"Check the remote and its credentials{advice}."
        ) from error


@contextmanager
def _scratch_repository(pin: str) -> Iterator[Path]:
    """A temporary repository, without git, whose `data.dvc` has this hash."""
    with tempfile.TemporaryDirectory() as name:
        (scratch := Path(name)).joinpath(".dvc").mkdir()
        (scratch / ".dvc/config").write_text(SETUP[".dvc/config"] + "    no_scm = True\n")
        pinned = {"outs": [{"md5": pin, "hash": "md5", "path": DATA}]}
        (scratch / DATA_FILE).write_text(yaml.safe_dump(pinned))
        yield scratch
