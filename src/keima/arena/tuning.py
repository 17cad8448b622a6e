"""Tuning a player's settings by matches, with CMA-ES.

Match results are too noisy to show which of the tried settings is best, so the tuned settings are
the mean of the optimiser's distribution. The optimiser is seeded and each match is stored, so a
rerun reads the stored matches and continues where it stopped.
"""

import difflib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from cmaes import CMA

from keima.arena.match import Match, play_matches
from keima.arena.ratings import Estimate, cross_table, win_rate
from keima.base.errors import KeimaError
from keima.base.files import digest
from keima.base.seeds import stream
from keima.players.engine.settings import EngineSettings

POPULATION, GAMES_PER_TRIAL = 12, 4
_KINDS = {
    name: type(field.default)
    for name, field in EngineSettings.model_fields.items()
    if type(field.default) in (int, float) and name not in ("simulations", "seed")
} | {"exploration_base": float}


@dataclass(frozen=True)
class Range:
    """A numeric setting to tune, and the range of its values."""

    key: str
    low: float
    high: float

    @classmethod
    def parse(cls, text: str) -> Self:
        key, _, ends = text.partition("=")
        if key not in _KINDS:
            near = difflib.get_close_matches(key, _KINDS, 1, 0)[0]
            raise KeimaError(f"There is no number {key!r} to tune. Did you mean {near}?")
        try:
            low, high = map(float, ends.split(".."))
            if low < high and math.isfinite(high - low):
                return cls(key, low, high)
        except ValueError:
            pass
        raise KeimaError(f"Cannot read {text!r}. Write {key}=LOW..HIGH, with the lower end first.")

    def at(self, share: float) -> float:
        """Return the value at `share` of the way from `low` to `high`.

        It is rounded to an integer if the setting is one, or else to about a hundredth of the
        range.
        """
        value = self.low + share * (self.high - self.low)
        if _KINDS[self.key] is int:
            return round(value)
        digits = 2 - math.floor(math.log10(self.high - self.low))
        return min(max(round(value, digits), self.low), self.high)


@dataclass(frozen=True)
class Tuning:
    player: str
    ranges: Sequence[Range]
    plan: Callable[[str], Match]
    """A function that takes a player's text, and returns its match against the fixed opponent."""
    folder: Path
    workers: int

    def values(self, shares: Sequence[float]) -> dict[str, float]:
        return {r.key: r.at(share) for r, share in zip(self.ranges, shares, strict=True)}

    def text(self, values: dict[str, float]) -> str:
        """Return the player with these settings, as it is written on the command line."""
        return ",".join([self.player, *(f"{key}={value}" for key, value in values.items())])

    def generations(self, count: int, seed: int) -> Iterator[tuple[dict[str, float], float]]:
        """Run `count` generations of CMA-ES.

        After each generation, yield a pair: the current estimate of the best settings, and the mean
        win rate of the settings that the generation tried.
        """
        keys = len(self.ranges)
        size = max(keys, 2)  # CMA-ES needs at least two dimensions
        bounds = np.tile([0.0, 1.0], (size, 1))
        optimiser = CMA(np.full(size, 0.5), 0.25, bounds, seed=seed, population_size=POPULATION)
        for generation in range(count):
            points = [optimiser.ask() for _ in range(POPULATION)]
            players = [self.text(self.values(point[:keys].tolist())) for point in points]
            scores = self._scores(players, GAMES_PER_TRIAL, "tuning", generation)
            optimiser.tell([(point, -score) for point, score in zip(points, scores, strict=True)])
            yield self.values(optimiser.mean[:keys].clip(0, 1).tolist()), float(np.mean(scores))

    def confirm(self, values: dict[str, float], games: int) -> Estimate:
        """Return the win rate of these settings, on openings that the tuning did not use."""
        (score,) = self._scores([self.text(values)], games, "confirmation", 0)
        return win_rate(score * games, games)

    def _scores(self, players: Sequence[str], games: int, purpose: str, number: int) -> list[float]:
        """Return each player's win rate against the fixed opponent, over `games` games.

        All the players get the same openings, which are seeded by `purpose` and `number`.
        """
        matches, folders = {}, []
        for match in map(self.plan, players):
            seed = int(stream(match.conditions.seed, purpose, number).integers(2**30))
            match = replace(match, conditions=match.conditions.model_copy(update={"seed": seed}))
            folders.append(folder := match.claim(self.folder / digest(match.identity())))
            matches[folder] = match
        played = dict(zip(matches, play_matches(matches, games, self.workers), strict=True))
        scores = []
        for folder in folders:
            names = [spec.name for spec in matches[folder].specs]
            points = cross_table([game.record for game in played[folder]], names)
            scores.append(float(points[0, 1]) / games)
        return scores
