"""The state of the self-play loop between generations. docs/formats.md describes its files."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from keima.base.files import link_or_copy, read_manifest, write_json
from keima.networks.model_files import DESCRIPTION, WEIGHTS
from keima.training.checkpoints import CHECKPOINT

FORMAT = 1
MANIFEST, MODELS, GAMES = "lineage.json", "models", "games"


@dataclass(frozen=True)
class LoopState:
    best: Path
    """The folder of the best model so far, which plays the next self-play games."""
    models: dict[int, Path]
    """The model folders, keyed by generation.

    They include the latest model, and any that have not yet been saved to a stage's output.
    """
    stores: dict[int, Path] = field(default_factory=dict)
    """The folders of self-play games, keyed by generation.

    They include the recent games that training still uses, and any that have not yet been saved to
    a stage's output.
    """
    checkpoint: Path | None = None
    history: list[dict[str, float]] = field(default_factory=list)
    """A row of metrics for each generation so far. A row's `step` is the generation's number."""
    winners_lows: list[float] = field(default_factory=list)
    """The lowest value that the winner saw, in each recent game played without resignation.

    The resignation threshold is derived from these values.
    """

    @property
    def generation(self) -> int:
        return len(self.history)

    @property
    def best_generation(self) -> int:
        return int(self.history[-1]["best"]) if self.history else 0

    def save(self, folder: Path, first: int, window: int) -> None:
        """Save the state in `folder`, with the models and the games from generation `first` on.

        Older games are saved too if the next generation trains on them. `window` is the number of
        recent generations whose games are trained on.
        """
        oldest = min(first, self.generation + 2 - window)
        for kind, paths, least in ((MODELS, self.models, first), (GAMES, self.stores, oldest)):
            for number, path in paths.items():
                if number >= least:
                    shutil.copytree(
                        path, folder / kind / f"{number:04}", copy_function=link_or_copy
                    )
        assert self.checkpoint
        for file in (self.best / DESCRIPTION, self.best / WEIGHTS, self.checkpoint):
            shutil.copyfile(file, folder / file.name)
        content = {"format": FORMAT, "history": self.history, "winners_lows": self.winners_lows}
        write_json(folder / MANIFEST, content)

    @classmethod
    def load(cls, folder: Path) -> Self:
        content = read_manifest(folder / MANIFEST, "block of generations", FORMAT)
        models, stores = (
            {int(path.name): path for path in sorted((folder / kind).glob("[0-9]*"))}
            for kind in (MODELS, GAMES)
        )
        history, lows = content["history"], content["winners_lows"]
        return cls(folder, models, stores, folder / CHECKPOINT, history, lows)
