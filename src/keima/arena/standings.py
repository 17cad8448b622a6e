"""The standings of a tournament, and how they are stored and shown."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, model_validator

from keima.arena.ratings import Estimate, Posterior, cross_table, fit_ratings
from keima.arena.schedule import count_distinct
from keima.base.errors import KeimaError
from keima.base.files import atomic_write, read_manifest, write_json
from keima.games import find_game
from keima.go.record import Record

FORMAT = 2
FILE = "standings.json"

DESCRIPTIONS = {
    "policy-value": "one network's search",
    "start": "the same, before this run",
    "rvp": "full search",
    "distributed": "full search, on a cluster",
    "vp": "value + policy",
    "rp": "rollouts + policy",
    "rv": "rollouts + value",
    "v": "value",
    "r": "rollouts",
    "p": "SL policy alone",
    "rl": "RL policy alone",
    "q": "best after-state",
    "random": "random moves",
    "uct": "plain UCT",
    "gnugo": "GNU Go",
    "uniform": "search alone",
}
_ENDINGS = {
    "rules": "by the rules",
    "two_passes": "by two passes",
    "checkmate": "by checkmate",
    "stalemate": "by stalemate",
    "dead_position": "with too few pieces to mate",
    "repetition": "by repetition",
    "fifty_moves": "by the fifty-move rule",
    "impasse": "by impasse",
    "declaration": "by declaration",
    "move_cap": "at the move cap",
    "resignation": "by resignation",
    "time": "on time",
    "forfeit": "by forfeit",
}


class Standing(BaseModel):
    """One player's row of the standings: its Elo rating, 95% interval and results."""

    player: str
    elo: float
    low: float
    high: float
    games: int
    points: float
    points_against: dict[str, float]
    """The points that the player scored against each opponent that it met."""
    budget: str
    """How much the player searched, as text, such as "100 sims"."""

    @property
    def rating(self) -> Estimate:
        return Estimate(self.elo, self.low, self.high)

    @model_validator(mode="before")
    @classmethod
    def _read_format_1(cls, row: dict[str, Any]) -> dict[str, Any]:
        return {"budget": sims_text(row.get("simulations", 0))} | row


class Standings(BaseModel):
    """The result of a tournament: its conditions, how its games ended, and each player's rating."""

    game: str = "go"
    size: int
    komi: float
    handicap: int = 0
    anchor: str
    games: int
    distinct_games: int
    endings: dict[str, int]
    rows: Sequence[Standing]
    """A row for each player, highest rating first."""

    def save(self, folder: Path) -> None:
        with atomic_write(folder / FILE) as draft:
            write_json(draft, {"format": FORMAT, **self.model_dump()})

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls(**read_manifest(folder / FILE, "tournament", FORMAT))
        except (ValueError, AttributeError):
            raise KeimaError(f"{folder / FILE} is damaged. Run the tournament again.") from None

    def lead(self, first: str, second: str) -> Estimate:
        """Return the Elo lead of `first` over `second`, with its 95% interval."""
        names = [row.player for row in self.rows]
        points = [[row.points_against.get(name, 0) for name in names] for row in self.rows]
        return Posterior(np.array(points, float)).lead([names.index(first)], [names.index(second)])

    def ratings(self, names: Mapping[str, str] | None = None) -> dict[str, float]:
        """Return each player's Elo and its 95% interval, as the metrics NAME, NAME_low, NAME_high.

        By default, NAME is the player's own name. If `names` is given, it maps each NAME to a
        player, and only those players are included.
        """
        rows = {row.player: row for row in self.rows}
        chosen = (names or {name: name for name in rows}).items()
        return {k: v for name, row in chosen for k, v in rows[row].rating.figures(name).items()}

    def conditions(self) -> str:
        endings = (
            f"{count} {_ENDINGS.get(name, name)}" for name, count in self.endings.items() if count
        )
        go = f"{self.size}x{self.size}, komi {self.komi:g}"
        if self.handicap:
            go += f", handicap {self.handicap}"
        return (
            f"{go if self.game == 'go' else self.game.title()}, {self.anchor} = 0. "
            f"{self.games} games, {self.distinct_games} distinct. Ended: {', '.join(endings)}."
        )


def sims_text(simulations: int) -> str:
    return f"{simulations:,} sims" if simulations else ""


def write_game(record: Record, folder: Path, stem: str, comment: str = "") -> None:
    """Write a game to a file in its standard format, such as `folder/sgf/STEM.sgf` for Go."""
    game = find_game(record.game)
    with atomic_write(folder / game.file_type / f"{stem}.{game.file_type}") as draft:
        draft.write_text(game.write(record, comment), encoding="utf-8")


def count_endings(records: Sequence[Record]) -> dict[str, int]:
    counts = Counter(find_game(record.game).ending(record) for record in records)
    by_rules = ["two_passes"] if records[0].game == "go" else sorted(counts)
    return {n: counts[n] for n in (*by_rules, "move_cap", "resignation", "time", "forfeit")}


def tabulate(records: Sequence[Record], budgets: Mapping[str, str]) -> Standings:
    """Rate the players from these games, and return the standings.

    `budgets` maps every player's name to a text that says how much it searched, such as "100 sims".
    The last player in it is the anchor, whose Elo is fixed at 0.
    """
    names = list(budgets)
    points = cross_table(records, names)
    games = points + points.T
    ratings = fit_ratings(points, anchor=len(names) - 1, names=names)
    rows = [
        Standing(
            player=name,
            elo=round(rating.value, 1),
            low=round(rating.low, 1),
            high=round(rating.high, 1),
            games=int(games[i].sum()),
            points=points[i].sum(),
            points_against={other: points[i, j] for j, other in enumerate(names) if games[i, j]},
            budget=budgets[name],
        )
        for i, (name, rating) in enumerate(zip(names, ratings, strict=True))
    ]
    return Standings(
        game=records[0].game,
        size=records[0].size,
        komi=records[0].komi,
        handicap=len(records[0].black_setup),
        anchor=names[-1],
        games=len(records),
        distinct_games=count_distinct(records),
        endings=count_endings(records),
        rows=sorted(rows, key=lambda row: -row.elo),
    )
