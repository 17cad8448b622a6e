"""A tournament's outcome, as it is stored and shown."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from keima.base.files import read_manifest, write_json

FORMAT = 1
FILE = "standings.json"

DESCRIPTIONS = {
    "rvp": "full search",
    "vp": "value + policy",
    "rp": "rollouts + policy",
    "rv": "rollouts + value",
    "v": "value",
    "r": "rollouts",
    "p": "SL policy alone",
    "rl": "RL policy alone",
    "uct": "plain UCT",
}


class Standing(BaseModel):
    player: str
    elo: float
    low: float
    high: float
    games: int
    points: float
    points_against: dict[str, float]
    """For each opponent that it met."""
    simulations: int


class Standings(BaseModel):
    size: int
    komi: float
    anchor: str
    games: int
    distinct_games: int
    endings: dict[str, int]
    rows: Sequence[Standing]
    """Best first."""

    def save(self, folder: Path) -> None:
        write_json(folder / FILE, {"format": FORMAT, **self.model_dump()})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_manifest(folder / FILE, "tournament", FORMAT))

    def conditions(self) -> str:
        return (
            f"{self.size}x{self.size}, komi {self.komi:g}, {self.anchor} = 0. "
            f"{self.games} games, {self.distinct_games} distinct; "
            f"{self.endings['two_passes']} ended by two passes and "
            f"{self.endings['move_cap']} at the move cap."
        )
