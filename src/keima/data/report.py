"""The data report, which describes the games that ingestion has kept.

docs/formats.md describes its files.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, get_args

from keima.base.files import read_json, read_manifest, write_csv, write_json
from keima.data import categories
from keima.data.archives import Source
from keima.data.categories import UNKNOWN, Category
from keima.data.filters import accounts
from keima.data.identity import identity, symmetric_identity
from keima.data.store import Split
from keima.go.record import Record

FORMAT = 1
REPORT, TEST_SET = "data_report.json", "test_set.json"
ACCOUNTS, ARCHIVES, TRAINING_GAMES = "accounts.csv", "archives.csv", "training_games.csv"
FILES = (REPORT, TEST_SET, ACCOUNTS, ARCHIVES, TRAINING_GAMES)

_SPLITS: tuple[Split, ...] = get_args(Split)
_OPENING_MOVES = 30
_MOST_ROWS = 24
_MOST_CHANGES, _LEAST_CHANGE = 6, 0.05


@dataclass
class _Counts:
    """The number of games in a group, and how many of them fall into each category of a property.

    A game counts once under each of its players' accounts, and once under each of their ranks.
    """

    games: int = 0
    by: dict[str, Counter[Category]] = field(default_factory=lambda: defaultdict(Counter))

    def add(self, game: Record) -> None:
        self.games += 1
        self.by["account"].update({categories.account(n) for n in (game.black, game.white)})
        self.by["rank"].update({categories.rank(r) for r in (game.black_rank, game.white_rank)})
        self.by["length"][categories.move_range(len(game.actions), game.size)] += 1
        self.by["handicap"][categories.handicap(game)] += 1
        self.by["komi"][categories.komi(game)] += 1
        self.by["result"][categories.result(game)] += 1
        self.by["date"][categories.month(game)] += 1

    def share(self, name: str, category: Category) -> float:
        return self.by[name][category] / self.games if self.games else 0.0

    def accounts(self) -> set[Category]:
        return self.by["account"].keys() - {UNKNOWN}


class _HeldOutGame(NamedTuple):
    """What is compared with the training games, for a game of the validation or test split."""

    moves: str
    opening: str
    accounts: list[str]


class DataReport:
    """Counts the games of one board size as they are kept, and then writes the report's files."""

    def __init__(self) -> None:
        # The counts are keyed by addition, archive and split.
        self._counts: dict[tuple[int, str, Split], _Counts] = defaultdict(_Counts)
        self._training_games: list[str] = []
        self._training_openings: set[str] = set()
        self._held_out: dict[Split, list[_HeldOutGame]] = {"validation": [], "test": []}
        self._test_set: list[bytes] = []

    def add(self, source: Source, game: Record, split: Split) -> None:
        self._counts[source.addition, source.archive, split].add(game)
        moves, opening = symmetric_identity(game), symmetric_identity(game, _OPENING_MOVES)
        if split == "train":
            self._training_games.append(moves)
            self._training_openings.add(opening)
        else:
            self._held_out[split].append(_HeldOutGame(moves, opening, accounts(game)))
        if split == "test":
            self._test_set.append(identity(game))

    def write(self, out: Path, read: Mapping[tuple[int, str], int]) -> dict[str, Any]:
        """Write the report's files into `out`, and return its metrics.

        `read` has the number of games that were read from each (addition, archive).
        """
        counts, last = self._counts, max(addition for addition, _ in read)
        groups: dict[str, _Counts] = {
            split: _total(each for key, each in counts.items() if key[2] == split)
            for split in _SPLITS
        }
        everything = _total(groups.values())
        busiest = max((everything.share("account", a) for a in everything.accounts()), default=0.0)
        metrics: dict[str, Any] = {
            "accounts": len(everything.accounts()),
            "top_account_share": busiest,
            "overlap": self._overlap(groups["train"]),
        }
        changes = []
        if last:
            earlier = _total(each for key, each in counts.items() if key[0] < last)
            added = _total(each for key, each in counts.items() if key[0] == last)
            groups |= {"earlier": earlier, "added": added}
            changes = _largest_changes(earlier, added)
            metrics["last_addition"] = {
                "number": last,
                "games_read": sum(games for key, games in read.items() if key[0] == last),
                "games_kept": added.games,
                "accounts": len(added.accounts()),
                "new_accounts": len(added.accounts() - earlier.accounts()),
            }
        archives = [self._archive_row(*key, games) for key, games in read.items()]
        report = {
            "format": FORMAT,
            "games": {name: group.games for name, group in groups.items()},
            **metrics,
            "opening_moves": _OPENING_MOVES,
            "changes": changes,
            "tables": {name: _table(name, groups) for name in everything.by},
            "archives": archives,
        }
        write_json(out / REPORT, report)
        write_csv(out / ARCHIVES, list(archives[0]), (row.values() for row in archives))
        _write_accounts(out / ACCOUNTS, everything, groups)
        write_csv(out / TRAINING_GAMES, ["game"], ([game] for game in self._training_games))
        test_set = hashlib.sha256(b"".join(sorted(self._test_set))).hexdigest()[:16]
        write_json(out / TEST_SET, {"test_set": test_set, "games": len(self._test_set)})
        return metrics

    def _overlap(self, train: _Counts) -> dict[str, dict[str, int]]:
        """Count the games of each held-out split that have something in common with training."""
        known, players = set(self._training_games), train.accounts()
        return {
            split: {
                "same_moves": sum(game.moves in known for game in games),
                "same_opening": sum(game.opening in self._training_openings for game in games),
                "same_account": sum(
                    not players.isdisjoint(map(categories.account, game.accounts)) for game in games
                ),
            }
            for split, games in self._held_out.items()
        }

    def _archive_row(self, addition: int, archive: str, read: int) -> dict[str, Any]:
        splits = {s: self._counts.get((addition, archive, s), _Counts()) for s in _SPLITS}
        kept = _total(splits.values())
        months = [month.text for month in kept.by["date"] if month != UNKNOWN]
        return {
            "archive": archive,
            "addition": addition,
            "games_read": read,
            **{split: each.games for split, each in splits.items()},
            "accounts": len(kept.accounts()),
            "first_month": min(months, default=""),
            "last_month": max(months, default=""),
        }


def read_report(folder: Path) -> dict[str, Any] | None:
    """Return the data report in an output of ingestion, or None if that output has none."""
    file = folder / REPORT
    return read_manifest(file, "data report", FORMAT) if file.exists() else None


def read_test_set(folder: Path) -> str:
    """Return the digest of the test games in an output of ingestion, or "" if it has none."""
    file = folder / TEST_SET
    return str(read_json(file)["test_set"]) if file.exists() else ""


def read_training_games(file: Path) -> set[str]:
    """Return the `symmetric_identity` of each game that a `training_games.csv` lists."""
    _header, *games = file.read_text(encoding="utf-8").splitlines()
    return set(games)


def _total(parts: Iterable[_Counts]) -> _Counts:
    total = _Counts()
    for part in parts:
        total.games += part.games
        for name, counts in part.by.items():
            total.by[name].update(counts)
    return total


def _table(name: str, groups: Mapping[str, _Counts]) -> dict[str, Any]:
    """Return the games of each group in each category of a property, for the commonest categories.

    A category ranks by its largest share of a group, so one that fills the test split is listed.
    The validation split is left out of that, since it is a small sample of the training games.
    """
    columns = {key: group.by[name] for key, group in groups.items()}
    if name == "date" and len(set().union(*columns.values())) > _MOST_ROWS:
        columns = {key: _by_year(months) for key, months in columns.items()}

    def largest_share(category: Category) -> float:
        ranked = groups.keys() - {"validation"}
        return max(columns[key][category] / (groups[key].games or 1) for key in ranked)

    found = sorted(set[Category]().union(*columns.values()))
    listed = sorted(found, key=largest_share, reverse=True)[:_MOST_ROWS]
    rows = [
        {"category": category.text} | {key: column[category] for key, column in columns.items()}
        for category in (listed if name == "account" else sorted(listed))
    ]
    return {"rows": rows, "omitted": len(found) - len(listed)}


def _by_year(months: Counter[Category]) -> Counter[Category]:
    years = Counter[Category]()
    for month, games in months.items():
        years[month._replace(text=month.text.partition("-")[0])] += games
    return years


def _largest_changes(earlier: _Counts, added: _Counts) -> list[dict[str, Any]]:
    """Return the categories whose share of the added games differs most from the earlier games'."""
    if not (earlier.games and added.games):
        return []
    changes = [
        (name, category.text, earlier.share(name, category), added.share(name, category))
        for name in added.by
        if name != "date"  # new games are expected to have new dates
        for category in sorted(earlier.by[name].keys() | added.by[name].keys())
    ]
    changes.sort(key=lambda change: abs(change[3] - change[2]), reverse=True)
    return [
        {"property": name, "category": text, "earlier": before, "added": now}
        for name, text, before, now in changes[:_MOST_CHANGES]
        if abs(now - before) >= _LEAST_CHANGE
    ]


def _write_accounts(file: Path, everything: _Counts, groups: Mapping[str, _Counts]) -> None:
    games = everything.by["account"]
    rows = (
        [account.text, games[account], *(group.by["account"][account] for group in groups.values())]
        for account in sorted(everything.accounts(), key=lambda each: (-games[each], each))
    )
    write_csv(file, ["account", "games", *groups], rows)
