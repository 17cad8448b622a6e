"""A policy's test accuracy with and without the Go server accounts that play many test games."""

from collections.abc import Mapping
from typing import Any

from keima.data import categories
from keima.data.categories import UNKNOWN, Category
from keima.data.positions import PositionDataset
from keima.go import Game
from keima.go.record import Record
from keima.networks.accuracy import move_scores
from keima.networks.breakdown import MeasuredPositions
from keima.networks.evaluator import Evaluator

_LEAST_SHARE = 0.1
_LEAST_GAMES = 10
_POSITIONS = 10_000
_WITH, _WITHOUT = Category(0, "with"), Category(1, "without")


def accuracy_by_frequent_accounts(
    policy: Evaluator[Game], test: PositionDataset, report: Mapping[str, Any] | None
) -> dict[str, Any] | None:
    """Return a policy's accuracy on the test games with and without the most frequent players.

    A player's account is frequent if it plays in at least a tenth of the test games, and in at
    least ten. `report` is the summary of the games that the `ingest` stage wrote.

    The result has three entries: "accounts" lists the frequent accounts, "with" has the metrics of
    their games, and "without" has the metrics of the other games. The result is None if there is no
    `report`, or if either set of games is empty.
    """
    if report is None:
        return None
    least = max(_LEAST_SHARE * report["games"]["test"], _LEAST_GAMES)
    rows = report["tables"]["account"]["rows"]
    frequent = [r["category"] for r in rows if r["test"] >= least and r["category"] != UNKNOWN.text]

    def grouping(game: Record, _turn: int) -> Category:
        names = {categories.account(name).text for name in (game.black, game.white)}
        return _WITHOUT if names.isdisjoint(frequent) else _WITH

    measured = MeasuredPositions(test, _POSITIONS)
    if len(groups := measured.groups(grouping)) < 2:
        return None
    scores = {"": move_scores(policy, test.samples(measured.indices))}
    metrics = {group.text: measured.summarise(scores, own) for group, own in groups.items()}
    return {"accounts": frequent, **metrics}
