"""Labels for who owns each point at a game's end, estimated by rollouts from its last position."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from keima._native.engine import rollout_ownership
from keima.data.store import StoredGame
from keima.go.record import Record
from keima.go.scoring import counted_score
from keima.networks.rollout import RolloutPolicy

_SCORE_TOLERANCE = 4.0
"""The most points by which a rollout's score may differ from the recorded one, and still agree.

Some difference is allowed, because the game may have had other rules than the rollouts, and its
players may have finished it differently.
"""


def _lead_to_beat(record: Record) -> float:
    """Return the lead in area that Black must exceed to win: the komi, plus any handicap stones.

    Handicap stones are added because they do not count for Black.
    """
    return record.komi + len(record.black_setup) - len(record.white_setup)


def final_ownership(record: Record, policy: RolloutPolicy, rollouts: int) -> NDArray[np.int8]:
    """Play rollouts from the game's last position, and return who owns each point after each.

    The result is [rollout, point], with +1 for Black and -1 for White.
    """
    return rollout_ownership(policy.native, record.replay(), rollouts, seed=len(record.actions))


def consistent_with_result(owners: NDArray[np.int8], record: Record) -> NDArray[np.int8]:
    """Return the rows of `owners`, one for each rollout, that agree with the recorded result.

    A rollout agrees if its score is close to the recorded score or, in a game with no score, if it
    has the same winner. No rollout agrees if the result is unknown, or came by time or forfeit.

    Rollouts misjudge many fights, and a game is often resigned because of a fight. The result shows
    which rollouts judged that fight correctly.
    """
    scores = owners.sum(axis=1) - _lead_to_beat(record)
    if (score := counted_score(record.result)) is not None:
        return owners.compress(abs(scores - score) <= _SCORE_TOLERANCE, axis=0)
    return owners.compress(scores * (record.black_outcome or 0) > 0, axis=0)


def label(owners: NDArray[np.int8]) -> NDArray[np.int64]:
    """Return who owns each point, from -100 (White) to 100 (Black), as [point].

    `owners` is [rollout, point], with +1 for Black and -1 for White. Its mean over the rollouts is
    tripled and clipped, so a point that one side owns in about two rollouts out of three counts as
    wholly that side's. The reason is that rollouts sometimes kill a living group, and in most games
    the plain mean then gives a score that differs from the recorded one.
    """
    percent: NDArray[np.int64] = (100 * owners.mean(0)).round().astype(np.int64)
    return (3 * percent).clip(-100, 100)


def black_score(owners: NDArray[np.int8], record: Record) -> float:
    return round(int(label(owners).sum()) / 100) - _lead_to_beat(record)


def labelled(game: StoredGame, owners: NDArray[np.int8]) -> StoredGame:
    return replace(game, black_ownership=tuple(label(owners).tolist())) if len(owners) else game
