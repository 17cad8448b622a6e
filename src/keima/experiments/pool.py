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
from keima.base.progress import note
from keima.base.settings import Resources
from keima.engine.parsing import parse_player
from keima.engine.spec import PlayerSpec
from keima.experiments.intervals import lead_over_seeds
from keima.experiments.runs import Run, differences
from keima.games import find_game
from keima.pretrained.model_paths import size_of
from keima.workspace.code import Sources

# The sections that only the policy-value network reads, and those of the 2016 paper's program.
_JOINT = {"ownership", "policy_value_games", "labels", "policy_value"}
_SEPARATE = {"sl_policy", "rl_policy", "value_games", "value", "search"}


@dataclass(frozen=True)
class Arm:
    """Runs that differ only in their seeds."""

    name: str
    runs: Sequence[Run]
    player: str = ""
    """What plays with each run's models."""


def check_players(texts: Sequence[str], graph: str | None = None) -> None:
    """Before any training, with the pretrained models standing in."""
    for text in texts:
        if re.search(r",\s*from=", text):
            raise KeimaError(f"Each run gives {text} its models. Leave out from=.")
        if parse_player(text, size=9).out is None:
            raise KeimaError(f"{text} plays with no run's models. Name alphago, policy or zero.")
        if graph not in (None, "zero") and parse_player(text, size=9).kind == "zero":
            raise KeimaError(f"This recipe trains no network for {text}. Name alphago or policy.")


def default_player(runs: Sequence[Run]) -> str:
    """The fullest program that all the runs have, and that their differences can affect."""
    if not (runs := [run for run in runs if run.settings["graph"] != "zero"]):
        return ""
    differing = {key.partition(".")[0] for key in differences([run.settings for run in runs])}
    is_joint = bool(differing & _JOINT) or not differing & _SEPARATE
    is_joint |= any(run.settings["graph"] == "distil" for run in runs)
    if is_joint and all(run.has("policy-value") or run.has("value") for run in runs):
        return "alphago"
    if all(run.has("value") for run in runs):
        return "alphago,uses=rvp"
    return f"policy,priors={'rl' if all(run.has('rl-policy') for run in runs) else 'sl'}"


def player_of(run: Run, text: str, models: Path | None = None) -> PlayerSpec:
    """A search that is given no budget has that of the run's own tournament."""
    section = "zero_tournament" if run.settings["graph"] == "zero" else "search"
    kind, *keys = (part.partition("=")[0].strip() for part in text.split(","))
    if kind in ("alphago", "zero") and not {"sims", "seconds"} & {*keys}:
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
        _warn_of_twins(arms, specs)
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
    matches, code = {}, digest(Sources().module_listing(Match.__module__))
    for pairing in pairings:
        first, second = sorted(pairing, key=lambda spec: spec.name)
        seed = int(digest([first.name, second.name])[:7], 16)
        match = Match([first, second], conditions.model_copy(update={"seed": seed}), code=code)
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


def _warn_of_twins(arms: Sequence[Arm], specs: Sequence[PlayerSpec]) -> None:
    first: dict[str, Arm] = {}
    for arm, spec in zip((each for each in arms for _ in each.runs), specs, strict=True):
        if (twin := first.setdefault(digest(spec.identity() | {"name": ""}), arm)) is not arm:
            note(
                f"warning: {twin.name} and {arm.name} play with the same models and settings. "
                "Name a --player that their difference affects.",
                style="yellow",
            )
            return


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
