"""Reading a workspace's git history: its current commit, and the first version of a file."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def commit_with(root: Path, paths: Sequence[str]) -> str:
    """Return the hash of git's HEAD, or "" if there is none or `paths` have uncommitted changes."""
    with suppress(OSError, subprocess.CalledProcessError):
        if not _git(root, "status", "--porcelain", "--untracked-files", "--", *paths):
            return _git(root, "rev-parse", "--verify", "HEAD")
    return ""


def first_version(root: Path, file: str) -> str:
    """Return the text of a file as it was first committed, or "" if it never was."""
    with suppress(OSError, subprocess.CalledProcessError):
        if commits := _git(root, "log", "--format=%H", "--diff-filter=A", "--", file).split():
            return _git(root, "show", f"{commits[-1]}:./{file}")
    return ""


def _git(root: Path, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, check=True)
    return os.fsdecode(done.stdout).strip()
