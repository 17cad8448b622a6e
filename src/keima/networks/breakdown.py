"""A model's accuracy on subsets of positions, such as one player's, with confidence intervals."""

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
"""A function that sorts a position into a category, such as the rank of the player to move.

Its arguments are the game's record, and the number of moves played before the position.
"""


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
"""The ways to sort positions into categories for a table of metrics, by name.

They go by the account name or rank of the player to move, the handicap, or the move number.
"""


class MeasuredPositions:
    """The positions of a dataset on which a model is measured, with the games they come from."""

    def __init__(self, dataset: PositionDataset, most: int | None) -> None:
        """Choose up to `most` evenly spaced positions of the dataset, or all if `most` is None."""
        self._dataset, self.indices = dataset, dataset.spread(most)
        self._numbers, self._games = np.unique(
            dataset.game_numbers(self.indices), return_inverse=True
        )

    def records(self) -> Iterator[Record]:
        """Yield the record of each game from which at least one position was chosen."""
        return self._dataset.records(self._numbers)

    def groups(self, grouping: Grouping) -> dict[Category, list[int]]:
        """Sort the chosen positions into categories, such as ranks, by the function `grouping`.

        Each category maps to a list of offsets into `self.indices`, which `summarise` takes as
        `rows`. The categories are in their natural order. Those that have none, such as players'
        names, are listed with the largest first.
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
        """Average some models' per-position results over the positions in `rows`, or over all.

        `models` maps a prefix for a model's metric names to its result of `move_scores` or
        `value_scores`. If the positions come from enough games, the top-1 accuracy or the squared
        error gets a 95% confidence interval, under names that end in `_low` and `_high`.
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
                margin = clustered_margin(scores[main], games)
                metrics[f"{prefix}{main}_low"] = max(mean - margin, 0.0)
                metrics[f"{prefix}{main}_high"] = min(mean + margin, highest)
            metrics |= {prefix + name: figure for name, figure in summary.items()}
        return metrics


def clustered_margin(scores: NDArray[np.float64], games: NDArray[np.intp]) -> float:
    """Return half the width of the 95% confidence interval of the mean of `scores`.

    `games` says which game each score is from. The positions of one game are alike, so the standard
    error is clustered by game.
    """
    residuals = np.bincount(np.unique(games, return_inverse=True)[1], scores - scores.mean())
    count = len(residuals)
    error = np.sqrt((residuals**2).sum() * count / (count - 1)) / len(scores)
    return float(stdtrit(count - 1, 0.975) * error)
