"""The volume that all pods of all runs share."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from keima.base.errors import KeimaError
from keima.base.files import atomic_write, digest, link_or_copy, remove
from keima.config.recipe import Recipe
from keima.stages.table import Stage
from keima.workspace.code import Sources

MOUNT = "/keima"


@dataclass(frozen=True)
class Volume:
    root: Path

    @classmethod
    def mounted(cls) -> Self:
        root = Path(os.environ.get("KEIMA_VOLUME", MOUNT))
        if not (root.is_dir() and os.access(root, os.W_OK)):
            raise KeimaError(f"Cannot write to {root}. Give user {os.getuid()} the `keima` volume.")
        return cls(root)

    @property
    def runs(self) -> Path:
        """A workspace for each recipe, data and code."""
        return self.root / "runs"

    @property
    def games(self) -> Path:
        """Each version of the archives that a run has asked for."""
        return self.root / "games"

    @property
    def work(self) -> Path:
        """The work folders of all workspaces, so that one run continues another's training."""
        return self.root / "work"

    def finished(self, recipe: Recipe, stage: Stage, digests: Mapping[str, str]) -> Path:
        """Where the output of this very work is kept for other runs. It plays DVC's run cache."""
        inputs = {name: digests[name] for name in stage.inputs}
        sources = Sources()
        key = digest([recipe.results(sources.settings(stage)), inputs, sources.listing(stage)])
        return self.root / "finished" / f"{stage.name}-{key}"


def mirror(source: Path, target: Path) -> None:
    """Make `target` equal to a folder whose files never change, by hard links if possible."""
    with atomic_write(target) as draft:
        shutil.copytree(source, draft, copy_function=link_or_copy)
        remove(target)
