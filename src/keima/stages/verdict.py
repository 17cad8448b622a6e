"""The outcome of the `promote` stage."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from keima.base.files import read_manifest, write_json

FORMAT = 1
FILE = "verdict.json"


class Verdict(BaseModel):
    format: Literal[1] = 1
    model: str
    version: int
    """The version of the model that this run trained."""
    is_champion: bool
    """Whether that version held the `champion` alias when the stage ended."""
    message: str
    """One line that says what was decided, and why."""
    data: str = ""
    """The digest of the run's archives."""

    def save(self, folder: Path) -> None:
        write_json(folder / FILE, self.model_dump())

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """Return the verdict in a stage's output folder, or None if the stage has not run."""
        if not (folder / FILE).exists():
            return None
        return cls(**read_manifest(folder / FILE, "verdict", FORMAT))
