"""The Job that a stage function receives. It is independent of DVC, MLflow and any cluster."""

import csv
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keima.base.errors import KeimaError
from keima.base.provenance import Provenance
from keima.data.positions import PositionDataset
from keima.data.store import GameStore, Split

if TYPE_CHECKING:  # at run time this would tie every stage's code digest to every setting
    from keima.stages.recipe import Recipe

Metrics = dict[str, Any]
"""A stage's metrics: numbers, in dictionaries that may be nested to any depth."""


GENERATION = "generation-"
"""The prefix of the name of each generation's folder inside a work folder.

Unlike the other folders there, a generation's folder is not a cache.
"""


def log_nothing(step: int, figures: Mapping[str, float]) -> None:
    """Discard the metrics. This is the log of a process that does no tracking."""


@dataclass(frozen=True)
class Job:
    recipe: "Recipe"
    inputs: Mapping[str, Path]
    """The input folders, by their names in the stage table."""
    digests: Mapping[str, str]
    """The digest of each input, by the same names as `inputs`."""
    work: Path
    """The work folder, which outlives the job.

    Two jobs share it only if their result settings, inputs and code are equal.
    """
    out: Path
    """The output folder. It starts empty, and is published when the stage function returns."""
    log: Callable[[int, Mapping[str, float]], None] = log_nothing
    shard: tuple[int, int] | None = None
    """The shard's (index, count), if this job is to play only its share of the games."""
    generations: range = range(0)
    """The generations to run, if the stage is a block of the Zero graph."""
    method: str = ""
    """A digest of the stage's result settings and code, if it is known."""
    provenance: Provenance = field(default_factory=Provenance)
    """The provenance of the stage's inputs, for the report."""

    def portable(self) -> "Job":
        """Return a copy that can be sent to another process. The copy logs nothing."""
        return replace(self, log=log_nothing)

    @property
    def outputs(self) -> dict[str, Path]:
        """The inputs that are the outputs of other stages, without a report's starting model."""
        return {name: folder for name, folder in self.inputs.items() if name != "start"}

    def origin(self, data: str) -> dict[str, str | None]:
        """Return the digests of the input `data` and any starting model, for a `Description`."""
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
        """Write `curves.csv`. The first rows may have fewer columns than the later ones."""
        with (self.out / "curves.csv").open("w", newline="", encoding="utf-8") as file:
            table = csv.DictWriter(file, list({name: 0 for row in curves for name in row}))
            table.writeheader()
            table.writerows(curves)
