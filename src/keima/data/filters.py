"""The filters that choose which games to keep."""

import datetime
from collections import Counter
from collections.abc import Collection, Hashable
from fnmatch import fnmatchcase
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.progress import warn
from keima.data.settings import Filters
from keima.data.store import GameStore, Split, StoreWriter
from keima.go.record import Record
from keima.go.sgf import Rejection
from keima.go.sgf_values import first_day, rank_strength, result_kind


def filtered(game: Record, filters: Filters) -> Rejection | None:
    """Return the reason why a game fails the filters, or None if it passes.

    A game with no rank or no date fails any filter on that property. The limit on games per player
    account is not checked here, since it depends on the other games. `AccountCap` applies it.
    """
    for account in accounts(game):
        if any(_matches(account, pattern) for pattern in filters.exclude_accounts):
            return Rejection("filtered by account", f"account {account!r:.40}")
    if (least := rank_strength(filters.least_rank or "")) is not None:
        ranks = {text: rank_strength(text) for text in (game.black_rank, game.white_rank)}
        detail = f"ranks {game.black_rank!r:.40}, {game.white_rank!r:.40}"
        if any(rank is None and text.strip("?- ") for text, rank in ranks.items()):
            return Rejection("unreadable rank", detail)
        if any(rank is None or rank < least for rank in ranks.values()):
            return Rejection("filtered by rank", detail)
    if filters.first_date or filters.last_date:
        first = filters.first_date or datetime.date.min
        last = filters.last_date or datetime.date.max
        if not first.isoformat() <= first_day(game.date) <= last.isoformat():
            return Rejection("filtered by date", f"date {game.date!r:.40}")
    if filters.most_handicap is not None and len(game.black_setup) > filters.most_handicap:
        return Rejection("filtered by handicap", f"{len(game.black_setup)} stones")
    if filters.komi and not min(filters.komi) <= game.komi <= max(filters.komi):
        return Rejection("filtered by komi", f"komi {game.komi:g}")
    if len(game.actions) < filters.least_moves:
        return Rejection("filtered by length", f"{len(game.actions)} moves")
    if filters.results and result_kind(game.result) not in filters.results:
        return Rejection("filtered by result", result_kind(game.result))
    return None


class AccountCap:
    """The limit on how many games are kept of any one player account (`most_games_per_account`).

    Games are kept in the order in which they are read, until one of their players is at the limit.
    """

    def __init__(self, filters: Filters) -> None:
        self._most = filters.most_games_per_account
        self._admitted: Counter[tuple[Hashable, str]] = Counter()

    def admit(self, game: Record, group: Hashable = None) -> Rejection | None:
        """Count a game towards its players' limit on games per account, and return None.

        If either player has reached the limit, return a Rejection instead, and count nothing. Games
        with different values of `group`, such as their board sizes, are counted separately.
        """
        if self._most is None:
            return None
        for account in accounts(game):
            if self._admitted[group, account] == self._most:
                return Rejection("over the account cap", f"account {account!r:.40}")
        self._admitted.update((group, account) for account in accounts(game))
        return None


def filter_store(store: GameStore, split: Split | None, filters: Filters, out: Path) -> GameStore:
    """Copy the games of `store` that pass the filters to a new store in `out`, and return that.

    With a `split`, such as "test", only the games of that split are considered.
    """
    writer, cap, seen = StoreWriter(out, store.size, store.game), AccountCap(filters), set[str]()
    for game in store.games(split):
        seen.update(accounts(game.record))
        if not (filtered(game.record, filters) or cap.admit(game.record)):
            writer.add(game)
    writer.close()
    if not writer.games:
        raise KeimaError("No game passes the filters. Loosen them, or give other games.")
    warn_of_unused_patterns(filters, seen)
    return GameStore(out)


def accounts(game: Record) -> list[str]:
    """Return the names of a game's two players, sorted, without an empty or a repeated name."""
    return sorted({game.black, game.white} - {""})


def warn_of_unused_patterns(filters: Filters, seen: Collection[str]) -> None:
    """Warn of each entry of `filters.exclude_accounts` that matches no player's name in `seen`."""
    for pattern in filters.exclude_accounts:
        if not any(_matches(account, pattern) for account in seen):
            warn(
                f"No account matches {pattern!r} in exclude_accounts. Check its spelling and case."
            )


def _matches(account: str, pattern: str) -> bool:
    # A name such as `[bot]a` would not match itself as a pattern.
    return account == pattern or fnmatchcase(account, pattern)
