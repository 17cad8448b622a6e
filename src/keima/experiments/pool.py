"""One tournament for the runs of several arms.

Each pairing is a match in a folder of its own, so that new runs add games and replay none.
"""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keima.arena.match import Match, play_matches
from keima.arena.ratings import Estimate, Posterior, cross_table
from keima.arena.referee import Conditions
from keima.base.errors import KeimaError
from keima.base.files import digest, exclusive
from keima.base.settings import Resources
from keima.engine.parsing import parse_player
from keima.engine.spec import PlayerSpec
from keima.experiments.intervals import lead_over_seeds
from keima.experiments.runs import Run
from keima.games import find_game
from keima.pretrained.model_paths import SHIPPED, size_of


@dataclass(frozen=True)
class Arm:
    """Runs that differ only in their seeds."""

    name: str
    runs: Sequence[Run]
    player: str = ""
    """What plays with each run's models. By default, the fullest program that they make."""


def check_players(texts: Sequence[str]) -> None:
    """Before any training, with the pretrained models standing in."""
    for text in texts:
        if re.search(r",\s*from=", text):
            raise KeimaError(f"Each run gives {text} its models. Leave out from=.")
        if parse_player(text, size=9, models=Path(SHIPPED)).out is None:
            raise KeimaError(f"{text} plays with no run's models. Name alphago, policy or zero.")


def player_of(run: Run, text: str, models: Path | None = None) -> PlayerSpec:
    """A search that is given no budget has that of the run's own tournament."""
    is_zero, has_value = (
        run.settings["graph"] == "zero",
        run.has("value") or run.has("policy-value"),
    )
    text = text or ("zero" if is_zero else "alphago" if has_value else "policy")
    kind, *keys = (part.partition("=")[0].strip() for part in text.split(","))
    if kind in ("alphago", "zero") and not {"sims", "seconds"} & {*keys}:
        section = "zero_tournament" if is_zero else "search"
        text += f",sims={run.settings[f'{section}.simulations']}"
    return replace(parse_player(text, models=models or run.folder), name=f"{run.name}: {text}")


class Pool:
    def __init__(
        self,
        arms: Sequence[Arm],
        games: int,
        folder: Path,
        against_first: bool = False,
        cores: int | None = None,
    ) -> None:
        """Every run plays `games` against every other or, `against_first`, the first arm's."""
        self.arms = arms
        specs = [player_of(run, arm.player) for arm in arms for run in arm.runs]
        counter = itertools.count()
        self._places = {arm.name: [next(counter) for _ in arm.runs] for arm in arms}
        self.conditions = _common_conditions([run for arm in arms for run in arm.runs], specs)
        pairings = [
            (specs[first], specs[second])
            for first, second in itertools.combinations(range(len(specs)), 2)
            if first < len(arms[0].runs) or not against_first
        ]
        self.games = games * len(pairings)
        points = play_pairings(specs, pairings, self.conditions, games, folder, cores)
        self._posterior = Posterior(points)

    def ratings(self, arm: Arm) -> list[float]:
        """Of its runs, above the first arm's mean."""
        elo = self._posterior.elo - self._posterior.elo[self._places[self.arms[0].name]].mean()
        return [float(elo[place]) for place in self._places[arm.name]]

    def lead(self, arm: Arm, other: Arm | None = None) -> Estimate:
        """In Elo, by default over the first arm."""
        if arm is (other := other or self.arms[0]):
            return Estimate(0, 0, 0)
        games = self._posterior.lead(self._places[arm.name], self._places[other.name])
        return lead_over_seeds(self.ratings(arm), self.ratings(other), games)

    def ranked(self) -> list[Arm]:
        """The best first."""
        return sorted(self.arms, key=lambda arm: -np.mean(self.ratings(arm)))

    def method(self) -> str:
        rules, fewest = self.conditions, min(len(arm.runs) for arm in self.arms)
        board = f"{rules.size}x{rules.size}" if rules.game == "go" else rules.game
        luck = "the luck of training and of the games"
        if fewest == 1:
            luck = "the luck of the games, but not that of training where an arm has one seed"
        return (
            f"Ratings come from {self.games:,} games of {board}. Their 95% intervals cover {luck}."
        )


def play_pairings(
    specs: Sequence[PlayerSpec],
    pairings: Sequence[tuple[PlayerSpec, PlayerSpec]],
    conditions: Conditions,
    games: int,
    folder: Path,
    cores: int | None = None,
) -> NDArray[np.float64]:
    """Return the cross table. Each pairing has openings of its own."""
    matches = {}
    for pairing in pairings:
        first, second = sorted(pairing, key=lambda spec: spec.name)
        seed = int(digest([first.name, second.name])[:7], 16)
        match = Match([first, second], conditions.model_copy(update={"seed": seed}))
        matches[folder / digest(match.identity())] = match
    threads = max(spec.settings.threads for spec in specs)
    with exclusive(folder / "lock", f"Another command is playing in {folder}. Wait for it.", 0):
        for own, match in matches.items():
            match.claim(own)
        played = play_matches(
            matches, games, max(Resources(cores=cores).core_count() // threads, 1)
        )
    records = (game.record for each in played for game in each)
    return cross_table(records, [spec.name for spec in specs])


def _common_conditions(runs: Sequence[Run], specs: Sequence[PlayerSpec]) -> Conditions:
    first, *others = map(_conditions, runs, specs)
    for run, own in zip(runs[1:], others, strict=True):
        if (own.game, own.size, own.komi) != (first.game, first.size, first.komi):
            raise KeimaError(
                f"{runs[0].name} and {run.name} differ in game, board or komi. They cannot play."
            )
    return first


def _conditions(run: Run, spec: PlayerSpec) -> Conditions:
    assert spec.out
    game, moves = find_game(spec.games[0]), run.settings.get("zero_tournament.opening_moves", 4)
    size, komi = game.size or size_of(spec.out), 0 if game.size else run.settings["komi"]
    return Conditions(game=game.name, size=size, komi=komi, opening_moves=moves)
