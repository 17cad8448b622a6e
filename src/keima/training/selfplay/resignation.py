"""The statistics of a generation's self-play, and the resignation threshold derived from them."""

from collections.abc import Iterable, Sequence

import numpy as np

from keima.data.store import StoredGame
from keima.go import BLACK
from keima.training.selfplay.settings import SelfPlaySettings

NEVER = -1.0
"""The resignation threshold at which nobody resigns, since no value is below -1."""


def safe_threshold(winners_lows: Sequence[float], settings: SelfPlaySettings) -> float:
    """Return the highest value below which a player can resign without giving up too many wins.

    `winners_lows` has the lowest value that the eventual winner saw, in each game that was played
    without resignation. At most the share `settings.wrong_resignations` of them are below the
    result. The result is at most `settings.highest_threshold`, and is `NEVER` if there are no such
    games or if no game allows resignation.
    """
    if not winners_lows or settings.played_out_share == 1:
        return NEVER
    allowed = int(settings.wrong_resignations * len(winners_lows) + 1e-9)
    return min([*sorted(winners_lows), 0][allowed], settings.highest_threshold)


def self_play_statistics(
    games: Iterable[StoredGame], settings: SelfPlaySettings, threshold: float
) -> tuple[dict[str, float], list[float]]:
    """Return the metrics of one generation's games, and the data for the resignation threshold.

    The second result has a number for each game that was played without resignation: the lowest
    value that the winner's search gave during the game. In a draw, neither side should have
    resigned, so it is the lowest value of either side.

    The metric `early_passes` is the share of Go games with a pass before the number of moves
    reaches a third of the board's points.
    """
    rows, lows = [], []
    for number, game in enumerate(games):
        record, values, outcome = game.record, game.root_values, game.record.black_outcome
        assert values
        assert outcome is not None
        has_resigned, area = record.stopped_by == "resignation", record.size**2
        length = len(values) - has_resigned
        row = {"black_win_share": (outcome + 1) / 2, "game_length": length}
        if record.game == "go":
            row["early_passes"] = area in record.actions[: min(length, area // 3)]
        else:
            row["draws"] = not outcome
        rows.append(
            row | {"resigned": has_resigned, "positions_per_game": len(game.train_on or ())}
        )
        if not settings.may_resign(number):
            second_won = (outcome > 0) != (record.first == BLACK)
            lows.append(min(values[second_won::2] if outcome else values, default=1.0))
    figures = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    wrong = sum(low < threshold for low in lows) / max(len(lows), 1)
    return figures | {"resign_threshold": threshold, "false_resignations": wrong}, lows
