"""The data report: statistics on the imported games, such as their players, ranks and dates.

docs/formats.md describes the report's files.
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
    """A tally of a set of games: their total, and their numbers by rank, komi, result and so on.

    For example, `by["komi"]` counts the games at each komi. A game counts once under each of its
    players' names, and once under each of their ranks.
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
    """A validation or test game, reduced to what is needed to find its overlap with training games.

    `moves` is a hash of all its moves, `opening` a hash of its first moves, and `accounts` has its
    players' names.
    """

    moves: str
    opening: str
    accounts: list[str]


class DataReport:
    """A collector of statistics on imported games, such as their players, ranks and dates.

    Call `add` with each game that is kept, all of one board size, and then `write`.
    """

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
        """Write the report's files into `out`, and return its main statistics.

        `read` has the number of games, kept or not, that were read from each archive. Its keys are
        (N, archive name), where N is 0 for the original data, and counts later additions from 1.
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
        """Count the validation games and the test games that overlap with the training games.

        Each of the two splits gets three counts: its games that have the same moves as a training
        game, those that have the same opening, and those that share a player.
        """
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
    """Return the statistics that `ingest` wrote to `folder`, or None if the folder has none."""
    file = folder / REPORT
    return read_manifest(file, "data report", FORMAT) if file.exists() else None


def read_test_set(folder: Path) -> str:
    """Return the hash of the test split's games that `ingest` wrote to `folder`, or "" if none."""
    file = folder / TEST_SET
    return str(read_json(file)["test_set"]) if file.exists() else ""


def read_training_games(file: Path) -> set[str]:
    """Read a `training_games.csv`, and return its hashes, one for each game of the training split.

    The hashes are those of `symmetric_identity`, so rotating or reflecting a game keeps its hash.
    """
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
    """Build the report's table for the property `name`, such as "rank" or "komi".

    The result's `rows` has a row for each common value of the property, with a count of games for
    each of `groups`, such as the train and test splits. `omitted` is the number of values left out.

    A value's commonness is its largest share of any one group, so a value that fills the small test
    split is listed. The validation split is ignored for this, since it is only a small sample of
    the training games.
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
    """List the main ways in which newly added games differ from the earlier ones, largest first.

    Each entry names a `property` and a `category`, such as "rank" and "6d". It gives the share of
    the `earlier` games and the share of the `added` games that fall into that category.
    """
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
