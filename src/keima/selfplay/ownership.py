"""Ownership labels: who has each point at the end of a game, by rollouts from its last position."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from keima._native.engine import rollout_ownership
from keima.data.store import StoredGame
from keima.go.record import Record
from keima.networks.rollout import RolloutPolicy

_SCORE_TOLERANCE = 4.0
"""In points. The rules of a record, and the players' last moves, may differ from a rollout's."""


def area_komi(record: Record) -> float:
    """The lead in area that Black must exceed. Handicap stones do not count for Black."""
    return record.komi + len(record.black_setup) - len(record.white_setup)


def recorded_score(record: Record) -> float | None:
    """For Black, if the game was scored."""
    found = re.fullmatch(r"([BW])\+(\d+(?:\.\d+)?)", record.result)
    return float(found[2]) * (1 if found[1] == "B" else -1) if found else None


def final_ownership(record: Record, policy: RolloutPolicy, rollouts: int) -> NDArray[np.int8]:
    """[rollout, point]: +1 for Black, and -1 for White."""
    return rollout_ownership(policy.native, record.replay(), rollouts, seed=len(record.actions))


def consistent_with_result(owners: NDArray[np.int8], record: Record) -> NDArray[np.int8]:
    """The rollouts that end as the game did.

    Rollouts misjudge many fights, and a game is often resigned over one. The result says which
    of them got it right. None do if the result is unknown, or came by time or forfeit.
    """
    scores = owners.sum(axis=1) - area_komi(record)
    if (score := recorded_score(record)) is not None:
        return owners.compress(abs(scores - score) <= _SCORE_TOLERANCE, axis=0)
    return owners.compress(scores * (record.black_outcome or 0) > 0, axis=0)


def label(owners: NDArray[np.int8]) -> NDArray[np.int64]:
    """[point] in percent for Black. A point that one side has in two rollouts of three is theirs.

    Rollouts now and then kill a living group, so their plain mean misses most recorded scores.
    """
    percent: NDArray[np.int64] = (100 * owners.mean(0)).round().astype(np.int64)
    return (3 * percent).clip(-100, 100)


def black_score(owners: NDArray[np.int8], record: Record) -> float:
    return round(int(label(owners).sum()) / 100) - area_komi(record)


def labelled(game: StoredGame, owners: NDArray[np.int8]) -> StoredGame:
    return replace(game, black_ownership=tuple(label(owners).tolist())) if len(owners) else game
