"""A workspace's git repository."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import atomic_write


def check_installed() -> None:
    if shutil.which("git") is None:
        raise KeimaError("A workspace is a git repository, and git is missing. Install it.")


def init(root: Path) -> None:
    if not (root / ".git").exists():
        with atomic_write(root / ".git") as draft:
            _git(root, "init", "--bare", str(draft))
            _git(root, "config", "--file", str(draft / "config"), "core.bare", "false")


def commit_first(root: Path, files: Sequence[str], message: str) -> None:
    """Commit the files, unless the repository already has a commit."""
    if _git(root, "rev-parse", "--verify", "HEAD", check=False):
        return
    for lock in (root / ".git").rglob("*.lock"):  # left by a kill during an earlier attempt
        lock.unlink()
    has_identity = all(_git(root, "config", f"user.{k}", check=False) for k in ("name", "email"))
    identity = [] if has_identity else ["-c", "user.name=Keima", "-c", "user.email=keima@localhost"]
    _git(root, "add", *files)
    _git(root, *identity, "commit", "--message", message, "--", *files)


def _git(root: Path, *arguments: str, check: bool = True) -> bool:
    result = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
    if check and result.returncode:
        raise KeimaError(f"git failed in {root}: {' '.join(result.stderr.split())}")
    return result.returncode == 0
