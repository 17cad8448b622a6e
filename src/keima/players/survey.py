"""What a generation's games show: how they went, and when it is safe to resign."""

from collections.abc import Iterable, Sequence

import numpy as np

from keima.data.store import StoredGame
from keima.players.settings import SelfPlaySettings

NEVER = -1.0
"""No value is below it."""


def safe_threshold(winners_lows: Sequence[float], settings: SelfPlaySettings) -> float:
    """The highest that at most a share `wrong_resignations` of these winners fell below."""
    if not winners_lows or settings.played_out_share == 1:
        return NEVER
    allowed = int(settings.wrong_resignations * len(winners_lows) + 1e-9)
    return min([*sorted(winners_lows), 0][allowed], settings.highest_threshold)


def survey(
    games: Iterable[StoredGame], settings: SelfPlaySettings, threshold: float
) -> tuple[dict[str, float], list[float]]:
    """A generation's figures, and the winner's lowest value in each game that could not resign.

    A pass is early if fewer moves than a third of the board's points came before it.
    """
    rows, lows = [], []
    for number, game in enumerate(games):
        record, values, outcome = game.record, game.root_values, game.record.black_outcome
        assert values
        assert outcome is not None
        has_resigned, area = record.result.endswith("R"), record.size**2
        length = len(values) - has_resigned
        passed_early = area in record.actions[: min(length, area // 3)]
        rows.append(
            ((outcome + 1) / 2, length, passed_early, has_resigned, len(game.train_on or ()))
        )
        if outcome and not settings.may_resign(number):
            lows.append(min(values[outcome < 0 :: 2], default=1.0))
    names = ("black_win_share", "game_length", "early_passes", "resigned", "positions_per_game")
    figures = dict(zip(names, np.mean(rows, axis=0).tolist(), strict=True))
    wrong = sum(low < threshold for low in lows) / max(len(lows), 1)
    return figures | {"resign_threshold": threshold, "false_resignations": wrong}, lows
