"""A tournament that gives Elo ratings to the models of an experiment's training runs.

The games between each two runs are saved in a folder of their own, so adding runs never replays a
finished game.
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
from keima.games import find_game
from keima.models.resolve import StoredModel
from keima.pipeline.experiments.intervals import lead_over_seeds
from keima.pipeline.experiments.runs import Run, differences
from keima.pipeline.workspace.code import Sources
from keima.players.engine.settings import SEARCHERS
from keima.players.parsing import parse_player
from keima.players.spec import PlayerSpec

# The recipe sections that affect only the policy-value network, and those that affect the 2016
# paper's program with its separate networks.
_JOINT = {"ownership", "policy_value_games", "labels", "policy_value"}
_SEPARATE = {"sl_policy", "rl_policy", "value_games", "value", "search"}


@dataclass(frozen=True)
class Arm:
    """One arm of an experiment: a group of runs that differ only in their seeds."""

    name: str
    runs: Sequence[Run]
    player: str = ""
    """The player that plays with each run's models, such as `alphago` or `policy,priors=sl`."""


def check_players(texts: Sequence[str], graph: str | None = None) -> None:
    """Raise KeimaError if one of the players in `texts` could not play with a run's models.

    A player is a description such as `alphago,sims=100`. `graph` is the run's kind of pipeline,
    such as `zero`, if it is known. This can be called before any training, since it parses the
    players with the pretrained models.
    """
    for text in texts:
        if re.search(r",\s*from=", text):
            raise KeimaError(f"Each run gives {text} its models. Leave out from=.")
        if parse_player(text, size=9).model is None:
            raise KeimaError(f"{text} plays with no run's models. Name alphago, policy or zero.")
        if graph not in (None, "zero") and parse_player(text, size=9).kind == "zero":
            raise KeimaError(f"This recipe trains no network for {text}. Name alphago or policy.")


def default_player(runs: Sequence[Run]) -> str:
    """Return the description of the player that should play with each run's models, to rate them.

    The choices are, in order: `alphago` (a search with the best networks that a run has),
    `alphago,uses=rvp` (the 2016 paper's search), and a policy network without search. The result is
    the first for which all the runs have models, except that `alphago` is skipped if the runs'
    settings differ for the 2016 paper's models but not for the combined policy-value network. It is
    never skipped if a run distils or fine-tunes a network.

    AlphaGo Zero runs are ignored, and the result is "" if there are no other runs.
    """
    if not (runs := [run for run in runs if run.settings["graph"] != "zero"]):
        return ""
    differing = {key.partition(".")[0] for key in differences([run.settings for run in runs])}
    is_joint = bool(differing & _JOINT) or not differing & _SEPARATE
    is_joint |= any(run.settings["graph"] in ("distil", "finetune") for run in runs)
    if is_joint and all(run.has("policy-value") or run.has("value") for run in runs):
        return "alphago"
    if all(run.has("value") for run in runs):
        return "alphago,uses=rvp"
    return f"policy,priors={'rl' if all(run.has('rl-policy') for run in runs) else 'sl'}"


def player_of(run: Run, text: str, models: StoredModel | None = None) -> PlayerSpec:
    """Return the player that `text` describes, playing with `models` or else with the run's own.

    If the player searches, and `text` sets neither `sims` nor `seconds`, it gets the number of
    simulations that the run's settings give to the run's own tournament stage.
    """
    section = "zero_tournament" if run.settings["graph"] == "zero" else "search"
    kind, *keys = (part.partition("=")[0].strip() for part in text.split(","))
    if kind in ("alphago", "zero", *SEARCHERS) and not {"sims", "seconds"} & {*keys}:
        text += f",sims={run.settings[f'{section}.simulations']}"
    return replace(parse_player(text, models=models or run.folder), name=f"{run.name}: {text}")


class Pool:
    """A tournament among the models of some training runs, and the Elo ratings that result from it.

    The runs are grouped into arms, and the runs of one arm differ only in their seeds.
    """

    def __init__(
        self,
        arms: Sequence[Arm],
        games: int,
        folder: Path,
        against_first: bool = False,
        cores: int | None = None,
    ) -> None:
        """Play `games` games between every two runs, and fit the ratings.

        With `against_first`, two runs play each other only if at least one is in `arms[0]`.
        """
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
        """Return the Elo rating of each run in `arm`. The runs of the first arm average 0."""
        elo = self._posterior.elo - self._posterior.elo[self._places[self.arms[0].name]].mean()
        return [float(elo[place]) for place in self._places[arm.name]]

    def lead(self, arm: Arm, other: Arm | None = None) -> Estimate:
        """Return the mean Elo of the runs in `arm` minus that of `other`, with a 95% interval.

        `other` is by default the first of the tournament's arms (its groups of runs).
        """
        if arm is (other := other or self.arms[0]):
            return Estimate(0, 0, 0)
        games = self._posterior.lead(self._places[arm.name], self._places[other.name])
        return lead_over_seeds(self.ratings(arm), self.ratings(other), games)

    def ranked(self) -> list[Arm]:
        """Return the arms (the groups of runs) in order of their mean rating, strongest first."""
        return sorted(self.arms, key=lambda arm: -np.mean(self.ratings(arm)))

    def method(self) -> str:
        """Return the text that tells a report's reader how the ratings were measured."""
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
    """Play `games` games for each pair of players in `pairings`, each pair with its own openings.

    Return a matrix in which [i, j] is the points that `specs[i]` scored against `specs[j]`. A win
    is one point, and a draw is half.
    """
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
    assert spec.model
    game, moves = find_game(spec.games[0]), run.settings.get("zero_tournament.opening_moves", 4)
    size, komi = game.size or spec.model.description.size, 0 if game.size else run.settings["komi"]
    return Conditions(game=game.name, size=size, komi=komi, opening_moves=moves)
