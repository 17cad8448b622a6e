"""A model's metrics for groups of positions, such as those of one account, with intervals."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from keima.data import categories
from keima.data.categories import Category
from keima.data.positions import PositionDataset
from keima.go import BLACK
from keima.go.record import Record
from keima.networks.accuracy import Scores, summarise_moves, summarise_values

_LEAST_GAMES = 10  # with fewer, the spread between games is too uncertain for an interval

Grouping = Callable[[Record, int], Category]
"""A function that gives a position's category, from its game and the number of moves played."""


def _is_blacks_turn(game: Record, turn: int) -> bool:
    return (game.first == BLACK) == (turn % 2 == 0)


def _account(game: Record, turn: int) -> Category:
    return categories.account(game.black if _is_blacks_turn(game, turn) else game.white)


def _rank(game: Record, turn: int) -> Category:
    return categories.rank(game.black_rank if _is_blacks_turn(game, turn) else game.white_rank)


GROUPINGS: dict[str, Grouping] = {
    "account": _account,
    "rank": _rank,
    "handicap": lambda game, _: categories.handicap(game),
    "move": lambda game, turn: categories.move_range(turn + 1, game.size),
}
"""The groupings by name. An account or a rank is that of the player to move."""


class MeasuredPositions:
    """Some positions of a dataset, with the games that they come from."""

    def __init__(self, dataset: PositionDataset, most: int | None) -> None:
        """Choose at most `most` evenly spaced positions."""
        self._dataset, self.indices = dataset, dataset.spread(most)
        self._numbers, self._games = np.unique(
            dataset.game_numbers(self.indices), return_inverse=True
        )

    def records(self) -> Iterator[Record]:
        """Yield the record of each game that has one of the positions."""
        return self._dataset.records(self._numbers)

    def groups(self, grouping: Grouping) -> dict[Category, list[int]]:
        """Return the positions of each category, as rows of their scores.

        The categories are in their own order. Among equals, such as accounts, the largest is first.
        """
        turns, groups = self._dataset.turns(self.indices), defaultdict(list)
        starts = np.searchsorted(self._games, np.arange(len(self._numbers) + 1))
        for game, start, end in zip(self.records(), starts[:-1], starts[1:], strict=True):
            for row in range(start, end):
                groups[grouping(game, int(turns[row]))].append(row)
        return dict(sorted(groups.items(), key=lambda g: (g[0].order, -len(g[1]), g[0].text)))

    def summarise(
        self, models: Mapping[str, Scores], rows: Iterable[int] | None = None
    ) -> dict[str, float]:
        """Return the metrics of the positions in `rows`, or of all of them.

        `models` has the scores of each model, keyed by the prefix of its metrics. The top-1
        accuracy or the squared error comes with its 95% interval, if there are enough games.
        """
        chosen = slice(None) if rows is None else np.fromiter(rows, np.intp)
        games = self._games[chosen]
        metrics: dict[str, float] = {"games": len(np.unique(games)), "positions": len(games)}
        for prefix, every_score in models.items():
            scores = {name: each[chosen] for name, each in every_score.items()}
            if "mse" in scores:
                main, summary, highest = "mse", summarise_values(scores), 4.0
            else:
                main, summary, highest = "top1", summarise_moves(scores), 1.0
            metrics[prefix + main] = mean = summary.pop(main)
            if metrics["games"] >= _LEAST_GAMES:
                margin = _margin(scores[main], games)
                metrics[f"{prefix}{main}_low"] = max(mean - margin, 0.0)
                metrics[f"{prefix}{main}_high"] = min(mean + margin, highest)
            metrics |= {prefix + name: figure for name, figure in summary.items()}
        return metrics


def _margin(scores: NDArray[np.float64], games: NDArray[np.intp]) -> float:
    """Return half the width of the 95% interval of the mean score.

    The positions of one game are alike, so the standard error is clustered by game.
    """
    residuals = np.bincount(np.unique(games, return_inverse=True)[1], scores - scores.mean())
    count = len(residuals)
    error = np.sqrt((residuals**2).sum() * count / (count - 1)) / len(scores)
    return float(stdtrit(count - 1, 0.975) * error)
