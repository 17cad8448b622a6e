"""The `Job` class, which gives a stage's function its settings, inputs and folders.

It is independent of DVC, MLflow and any cluster.
"""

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
"""The start of the name of a self-play generation's folder, such as `generation-0001`.

These folders lie in a stage's work folder. The other subfolders there are caches, which may be
deleted, but a generation's folder holds results.
"""


def log_nothing(step: int, figures: Mapping[str, float]) -> None:
    """Discard the metrics. This is the `Job.log` of a process that does not record them."""


@dataclass(frozen=True)
class Job:
    recipe: "Recipe"
    inputs: Mapping[str, Path]
    """The stage's input folders by name. Another stage's output has that stage's name."""
    digests: Mapping[str, str]
    """A hash of the contents of each input folder, by the same names as `inputs`."""
    work: Path
    """The folder for checkpoints and caches. It outlives the job, so that a later job can resume.

    Two jobs share the folder only if they have the same inputs, the same code, and the same values
    of the settings that affect the result.
    """
    out: Path
    """The output folder, which starts empty. It is moved into place when the stage finishes."""
    log: Callable[[int, Mapping[str, float]], None] = log_nothing
    shard: tuple[int, int] | None = None
    """The pair (index, count) if the stage's games are divided among `count` jobs, or else None."""
    generations: range = range(0)
    """The generations of self-play to run, in a stage such as `zero-1-10`. Others have none."""
    method: str = ""
    """A hash of the stage's code and of the settings that affect its result, or "" if unknown."""
    provenance: Provenance = field(default_factory=Provenance)
    """The run's commit, the hashes of its games and code, and its stages' running times."""

    def portable(self) -> "Job":
        """Return a copy that can be sent to another process. The copy logs nothing."""
        return replace(self, log=log_nothing)

    @property
    def outputs(self) -> dict[str, Path]:
        """The input folders that other stages wrote, by the stage's name.

        It leaves out the input `start`, which is an existing model that training started from.
        """
        return {name: folder for name, folder in self.inputs.items() if name != "start"}

    def origin(self, data: str) -> dict[str, str | None]:
        """Return the hashes that record what a model was trained from, to save with the model.

        The entry "data" is the hash of the input folder that `data` names. The entry "start" is the
        hash of the model that training started from, or None if there is none.
        """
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
        """Write the learning curves to `curves.csv` in the output folder, one row for each point.

        The first rows may have fewer metrics than the later ones.
        """
        with (self.out / "curves.csv").open("w", newline="", encoding="utf-8") as file:
            table = csv.DictWriter(file, list({name: 0 for row in curves for name in row}))
            table.writeheader()
            table.writerows(curves)
