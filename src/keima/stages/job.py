"""What a stage function is given. It knows nothing of DVC, MLflow or a cluster."""

import csv
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from keima.base.errors import KeimaError
from keima.base.provenance import Provenance
from keima.data.positions import PositionDataset
from keima.data.store import GameStore, Split

if TYPE_CHECKING:  # at run time this would tie every stage's code digest to every setting
    from keima.config.recipe import Recipe

Metrics = dict[str, Any]
"""Numbers, in dictionaries of any depth."""


GENERATION = "generation-"
"""Starts the name of a folder of work that is no cache."""


def log_nothing(step: int, figures: Mapping[str, float]) -> None:
    """The log of a process that does no tracking."""


@dataclass(frozen=True)
class Job:
    recipe: "Recipe"
    inputs: Mapping[str, Path]
    """Folders, by the names in the stage table."""
    digests: Mapping[str, str]
    """Of the inputs."""
    work: Path
    """Outlives the job, and is the same only for equal result settings, inputs and code."""
    out: Path
    """Empty at first, and published when the stage function returns."""
    log: Callable[[int, Mapping[str, float]], None] = log_nothing
    shard: tuple[int, int] | None = None
    """(index, count), if this job is to play only its share of the games."""
    generations: range = range(0)
    """Those of a block of the Zero graph."""
    method: str = ""
    """A digest of its result settings and code, if known."""
    provenance: Provenance = field(default_factory=Provenance)
    """Of its inputs, for the report."""

    def portable(self) -> "Job":
        """A copy that can be sent to another process."""
        return replace(self, log=log_nothing)

    def origin(self, data: str) -> dict[str, str | None]:
        """For a model's description: the digests of that input, and of any starting model."""
        return {"data": self.digests[data], "start": self.digests.get("start")}

    def store(self, stage: str) -> GameStore:
        return GameStore(self.inputs[stage] / "games")

    def positions(
        self, stage: str, split: Split, owners: bool = False, outcome_komi: float | None = None
    ) -> PositionDataset:
        positions = PositionDataset(
            self.store(stage), self.work / stage, split, None, owners, outcome_komi
        )
        if not positions:
            raise KeimaError(f"The {split} split of {stage} is empty. Give it more games.")
        return positions

    def write_curves(self, curves: Sequence[Mapping[str, float]]) -> None:
        """The first rows may be an earlier release's, with fewer columns."""
        with (self.out / "curves.csv").open("w", newline="", encoding="utf-8") as file:
            table = csv.DictWriter(file, list({name: 0 for row in curves for name in row}))
            table.writeheader()
            table.writerows(curves)

    def write_search(self, content: Mapping[str, Any]) -> None:
        """The search that suits the run's models, for players that have its outputs alone."""
        (self.out / "search.yaml").write_text(yaml.safe_dump(dict(content)), encoding="utf-8")
