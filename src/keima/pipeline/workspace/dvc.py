"""Keima's interface to DVC. The module uses only DVC's documented commands and files."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML

from keima.base.errors import KeimaError
from keima.base.files import atomic_write
from keima.base.process import KILLED, supervise
from keima.base.urls import without_login
from keima.pipeline.workspace import fork_server
from keima.stages.recipe import PARAMS
from keima.stages.table import DATA, OUT

GRAPH, LOCK, DATA_FILE = "dvc.yaml", "dvc.lock", f"{DATA}.dvc"
CACHE = ".dvc/cache"
CODE_STAGE, SOURCES = "code", "src"
LISTINGS = f"{OUT}/{CODE_STAGE}"
SETUP = {
    ".dvc/config": "[core]\n    analytics = False\n    check_update = False\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "__pycache__\n*.so\n.DS_Store\n",
}
"""The files that `dvc init` would create, with their contents.

Keima writes each one atomically, so that a kill cannot leave it half written.
"""

# With -P, a workspace's own files cannot shadow the modules that DVC imports.
_DVC = (sys.executable, "-P", "-m", "dvc")


def is_own_stage(entry: Any) -> bool:
    """Return whether a stage in `dvc.yaml` or `dvc.lock` is Keima's rather than the user's."""
    return isinstance(entry, dict) and bool(re.fullmatch(r"keima stage \S+", str(entry.get("cmd"))))


def reproduce(root: Path, *stages: str) -> int:
    """Run `dvc repro`, and return 0 if it succeeds.

    If a stage fails and prints its own error, return that stage's exit status. Any other failure
    raises KeimaError.
    """
    variables = {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}
    # Stages run in the workspace, so the paths to plug-ins must be absolute.
    if folders := os.environ.get("PYTHONPATH"):
        absolute = (str(Path(each).absolute()) for each in folders.split(os.pathsep))
        variables["PYTHONPATH"] = os.pathsep.join(absolute)
    with fork_server.serving(variables) as with_server:
        status, stage_status = supervise([*_DVC, "repro", "--quiet", *stages], root, with_server)
    if status and stage_status == KILLED:
        raise KeimaError("A stage was killed, perhaps for lack of memory. Run again to resume.")
    if status and not stage_status:
        _run(root, "status")  # it raises DVC's own error, if the cause is still there
        raise KeimaError(
            "DVC stopped. Is the disk full, or did a stage of your own fail? `dvc repro` says more."
        )
    return stage_status if status else 0


def add(root: Path, folder: str) -> None:
    _run(root, "add", folder)


def commit(root: Path, *stages: str) -> None:
    """Record the current outputs of the named stages, or of all stages if none is named."""
    _run(root, "commit", "--force", *stages)


def changed_stages(root: Path) -> set[str]:
    """Return the stages that `dvc status` reports as changed, which may include `data.dvc`."""
    found = json.loads(_run(root, "status", "--json"))
    return {stage for stage, reasons in found.items() if reasons != ["always changed"]}


def use_hard_links(root: Path) -> None:
    """Make DVC hard-link outputs into its cache instead of copying them. They become read-only."""
    _run(root, "config", "--local", "cache.type", "hardlink,copy")


def share_cache(root: Path, cache: Path) -> None:
    """Make the workspace use `cache` as its DVC cache, unless it has a `.dvc/config.local` already.

    Workspaces that share a cache store each output once, and reuse each other's finished stages.
    """
    folder = os.path.relpath(cache, root / ".dvc")
    config = f'[cache]\n    dir = {folder}\n    type = "hardlink,copy"\n'
    if not (file := root / ".dvc/config.local").exists():
        with atomic_write(file) as draft:
            draft.write_text(config, encoding="utf-8")


def cache_folder(root: Path) -> Path:
    """Return the folder of the workspace's DVC cache, which the user may have moved or shared."""
    return Path(root, _run(root, "cache", "dir").strip())


def stale_origins(root: Path) -> dict[str, tuple[dict[str, Any], dict[str, str]]]:
    """Return what `dvc.lock` says that the output of each out-of-date stage was made from.

    The result maps a stage's name to a pair. The first item has the settings that the stage ran
    with, by key. The second has the old hash of each input that has changed since, by path. Both
    are empty if the output was replaced without DVC, since `dvc.lock` then describes a different
    output.
    """
    if not read_file(root / LOCK):
        return {}
    # DVC writes YAML 1.2, whose 1e-09 PyYAML would read as text.
    locked = YAML(typ="safe").load(root / LOCK)["stages"]
    found: dict[str, tuple[dict[str, Any], dict[str, str]]] = {}
    for stage, reasons in json.loads(_run(root, "status", "--json")).items():
        changes = ChainMap(*(each for each in reasons if isinstance(each, dict)))
        inputs, outputs = changes.get("changed deps", {}), changes.get("changed outs", {})
        if "modified" in outputs.values():
            found[stage] = {}, {}
        elif inputs and is_own_stage(entry := locked.get(stage)):
            hashes = {d["path"]: d["md5"] for d in entry.get("deps", []) if d["path"] in inputs}
            found[stage] = entry.get("params", {}).get(PARAMS, {}), hashes
    return found


def find_experiment(root: Path, name: str) -> str | None:
    """Return the git commit of the DVC experiment with this name, or None if there is none."""
    names, commits = (
        _run(root, "exp", "list", "-A", f"--{n}-only").split() for n in ("name", "sha")
    )
    return dict(zip(names, commits, strict=True)).get(name)


def fetch_commit(root: Path, commit: str, paths: Sequence[str], target: Path) -> None:
    """Copy `dvc.yaml` and the given files or folders from a git commit into `target`."""
    target.mkdir()
    graph = subprocess.check_output(["git", "show", f"{commit}:./{GRAPH}"], cwd=root)
    (target / GRAPH).write_bytes(graph)
    for path in paths:
        _run(root, "get", "--rev", commit, "--out", str(target / path), ".", path)


def set_remote(root: Path, url: str) -> None:
    _run(root, "remote", "add", "--default", "--force", "--", "store", url)


def remove_remote(root: Path) -> None:
    _run(root, "remote", "remove", "store")


def push(root: Path, *targets: str) -> None:
    with _remote_errors(root, "push to"):
        _run(root, "push", *targets)


def pull(root: Path) -> None:
    with _remote_errors(root, "fetch from", ", and that `dvc push` has run"):
        _run(root, "pull")


def check_remote(root: Path) -> str:
    """Check that the default DVC remote is usable, and return its address, or "" if there is none.

    This does not lock the workspace.
    """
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
    """Copy the folder whose DVC hash is `pin` from a remote to `target`."""
    with _scratch_repository(pin) as scratch:
        set_remote(scratch, remote)
        pull(scratch)
        shutil.copytree(scratch / DATA, target)


def is_pin(text: object) -> bool:
    """Return whether `text` is the DVC hash of a folder."""
    return isinstance(text, str) and bool(re.fullmatch(r"[0-9a-f]{32}\.dir", text))


def read_pin(file: Path) -> tuple[str, str]:
    """Return the hash of the folder that a `.dvc` file tracks, and the URL to fetch it from.

    The URL is that of the default remote of the DVC repository that has the file, or "" if there is
    no default remote.
    """
    content = read_file(file.resolve(strict=True))
    if not (content and is_pin(pin := content["outs"][0]["md5"])):
        raise KeimaError(f"{file} pins no folder. Name the {DATA_FILE} of a workspace.")
    folder = file.absolute().parent
    return pin, _remote_url(folder / _run(folder, "root").strip())


def read_file(file: Path) -> dict[str, Any] | None:
    """Parse `dvc.lock` or a `.dvc` file. Return None if it is missing or truncated."""
    with suppress(FileNotFoundError, yaml.YAMLError, LookupError, TypeError, AttributeError):
        content: dict[str, Any] = yaml.load(text := file.read_bytes(), yaml.CSafeLoader)
        if file.name == LOCK:  # a stage of the user's may have no outputs
            stages = [stage for stage in content["stages"].values() if stage["cmd"]]
            outs = [out for stage in filter(is_own_stage, stages) for out in stage["outs"]]
        else:
            stages = outs = content["outs"]
        if text.endswith(b"\n") and stages and all(out["path"] and out["md5"] for out in outs):
            return content
    return None


def cached_text(root: Path, md5: str) -> str:
    """Return the text of the file with this hash in the DVC cache, or "" if there is none."""
    file = root / CACHE / cached_name(md5)
    return file.read_text(encoding="utf-8") if file.exists() else ""


def cached_name(md5: str) -> str:
    """Return the path, within a DVC cache, of the file with this hash."""
    return f"files/md5/{md5[:2]}/{md5[2:]}"


def file_hash(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, partial(hashlib.md5, usedforsecurity=False)).hexdigest()


def text_hash(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def folder_hash(files: Mapping[str, str]) -> str:
    """Return DVC's hash of a folder, given the hash of each file by its relative path."""
    return f"{text_hash(folder_listing(files))}.dir"


def folder_listing(files: Mapping[str, str]) -> str:
    """Return the text of the `.dir` file that stands for a folder in DVC's cache."""
    return json.dumps([{"md5": files[name], "relpath": name} for name in sorted(files)])


def _run(root: Path, *arguments: str) -> str:
    """Run a DVC command, and return its output.

    If the command fails, raise KeimaError with the first paragraph of DVC's message.
    """
    result = subprocess.run(
        [*_DVC, *arguments],
        cwd=root,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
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
    """Create a temporary DVC repository without git, and yield its folder.

    Its `data.dvc` tracks the content whose DVC hash is `pin`, so that DVC commands can look for
    that content in a remote.
    """
    with tempfile.TemporaryDirectory() as name:
        (scratch := Path(name)).joinpath(".dvc").mkdir()
        (scratch / ".dvc/config").write_text(
            SETUP[".dvc/config"] + "    no_scm = True\n", encoding="utf-8"
        )
        pinned = {"outs": [{"md5": pin, "hash": "md5", "path": DATA}]}
        (scratch / DATA_FILE).write_text(yaml.safe_dump(pinned), encoding="utf-8")
        yield scratch
