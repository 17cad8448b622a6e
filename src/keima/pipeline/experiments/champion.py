"""Moving a registered model's `champion` alias to a version that wins against the champion."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from keima.arena.ratings import Estimate, Posterior, describe_lead
from keima.arena.standings import Standings
from keima.base.errors import KeimaError
from keima.base.files import path_digest
from keima.models.registry.champions import champion, set_champion
from keima.models.registry.connection import open_experiment
from keima.models.registry.downloads import download
from keima.models.registry.versions import (
    CHAMPION,
    board_of,
    check_board,
    ensure_version,
    existing_model,
    leading_version,
    stage_of,
    versions_with,
)
from keima.models.resolve import PAPER_STAGES, resolve
from keima.networks.model_files import WEIGHTS
from keima.pipeline.experiments.pool import Arm, Pool, play_pairings, player_of
from keima.pipeline.experiments.runs import Run
from keima.players.spec import PlayerSpec


class Contest:
    """A contest among some players for the `champion` alias of one registered model.

    `holders` are the players that use the current champion's weights. `challengers` are those that
    use another registered version.
    """

    def __init__(self, model: str, specs: Sequence[PlayerSpec]) -> None:
        self.model, self.address = model, f"models:/{model}@{CHAMPION}"
        client, _ = open_experiment()
        existing_model(client, model)
        self.holder, stage = champion(model), trainer_of(model)
        held = path_digest(download(self.address) / WEIGHTS) if self.holder else None
        self.holders: list[str] = []
        self.challengers: dict[str, int] = {}
        for spec in specs:
            if folder := spec.folder_of(stage):
                if (weights := path_digest(folder / WEIGHTS)) == held:
                    self.holders.append(spec.name)
                elif versions := versions_with(client, weights, model):
                    check_board(client, model, board_of(client, versions[0]))
                    self.challengers[spec.name] = int(versions[0].version)

    def check_entered(self) -> None:
        """Raise KeimaError unless the players include a challenger, and the champion if any.

        Call this before a tournament, so that no games are played that cannot decide the contest.
        """
        if self.holder and not self.holders:
            raise KeimaError(
                f"The champion is not among the players. Add one with from={self.address}."
            )
        if not self.challengers:
            raise KeimaError(
                f"No player uses a new version of {self.model}. Check from=, uses= and priors=."
            )

    def settle(self, standings: Standings) -> str:
        """Decide whether a tournament's best challenger gets the alias, and return a message.

        The challenger is compared with the best of `holders`, or with the best of the other players
        if there is no champion. The message says whether the alias moved.
        """
        names = [row.player for row in standings.rows]
        challenger = next(name for name in names if name in self.challengers)
        version = self.challengers[challenger]
        others = self.holders or [name for name in names if self.challengers.get(name) != version]
        if not others:
            return f"{self.address} is not set, since all the players use version {version}."
        opponent = next(name for name in names if name in others)
        return self.award(challenger, opponent, standings.lead(challenger, opponent))

    def award(self, challenger: str, opponent: str, lead: Estimate) -> str:
        """Move the alias to the challenger if its lead over the opponent is significant.

        Return a message that says whether it moved.
        """
        version = self.challengers[challenger]
        verdict = describe_lead(
            f"Version {version}", "the holder" if self.holder else opponent, lead
        )
        if lead.low <= 0:
            return f"{self.address} {'stays' if self.holder else 'is not set'}. {verdict}"
        set_champion(self.model, version, verdict, replacing=self.holder)
        return f"{self.address} is now version {version}, of {challenger}. {verdict}"


def trainer_of(model: str) -> str:
    """Return the kind of stage that trains a registered model, or "" if that is unknown.

    For a model that has no version yet, it is the stage that the name ends with.
    """
    client, _ = open_experiment()
    if version := leading_version(client, model):
        return stage_of(client, version)
    named = re.search(rf"({'|'.join(PAPER_STAGES)}|policy-value|zero-start|zero)$", model)
    return named[1] if named else ""


def challenge(model: str, pool: Pool, games: int, folder: Path) -> str:
    """Let the best run of the best arm challenge the champion, and return the outcome as text.

    The two play new games, since a run that was selected as the best was probably lucky in the
    pool's games. If there is no champion yet, the best run of the second arm is the opponent.
    """
    arm, second = pool.ranked()[:2]
    run = _best_run(pool, arm)
    challenger = player_of(run, arm.player)
    if not (own := challenger.folder_of(trainer_of(model))):
        raise KeimaError(
            f"{arm.player} plays with no version of {model}. Name a --player that does."
        )
    ensure_version(model, own)
    contest = Contest(model, [challenger])
    if contest.holders:
        return f"{contest.address} is already the model of {run.name}."
    if contest.holder:
        opponent = replace(player_of(run, arm.player, resolve(contest.address)), name=CHAMPION)
        if opponent.size not in (None, pool.conditions.size) or opponent.games != challenger.games:
            raise KeimaError(f"{contest.address} is for another game or board. Name another model.")
    else:
        opponent = player_of(_best_run(pool, second), second.player)
    # The names seed the openings, so under its own name it would replay the pool's games.
    pair = replace(challenger, name=f"challenger {challenger.name}"), opponent
    points = play_pairings(pair, [pair], pool.conditions, games, folder)
    return contest.award(challenger.name, opponent.name, Posterior(points).lead([0], [1]))


def _best_run(pool: Pool, arm: Arm) -> Run:
    return max(zip(pool.ratings(arm), arm.runs, strict=True), key=lambda pair: pair[0])[1]
