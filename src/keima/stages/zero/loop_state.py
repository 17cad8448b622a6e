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
    """The model that plays the next games."""
    models: dict[int, Path]
    """The model folders by generation: the latest, and any that are not yet published."""
    stores: dict[int, Path] = field(default_factory=dict)
    """The game stores by generation: those in the replay window, and any not yet published."""
    checkpoint: Path | None = None
    history: list[dict[str, float]] = field(default_factory=list)
    """The metrics of each generation, from the first. `step` is the generation's number."""
    winners_lows: list[float] = field(default_factory=list)
    """The winner's lowest value in each of the latest games played without resignation."""

    @property
    def generation(self) -> int:
        return len(self.history)

    @property
    def best_generation(self) -> int:
        return int(self.history[-1]["best"]) if self.history else 0

    def save(self, folder: Path, first: int, window: int) -> None:
        """Save what was made from generation `first` on, and all that the next generation needs."""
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
