"""The queue in which the searches of all open pages take turns."""

import asyncio
import secrets
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from keima.frontends.web.searches import Reports

MOST_KEPT = 16
"""The most unfinished searches that are kept. The one that was asked for longest ago goes first."""

_QUIET_SECONDS = 0.5


class SearchQueue:
    """The unfinished searches, each of which advances only while its page asks for a report.

    A page cancels a search simply by asking no more. No connection stays open, so any number of
    pages can search, although a browser opens only six connections to a server.
    """

    def __init__(self) -> None:
        self._searches = OrderedDict[str, Reports]()
        self._turn, self._thread = asyncio.Lock(), ThreadPoolExecutor(1)
        self._last_seen_at = 0.0

    def add(self, reports: Reports) -> str:
        """Keep a search that has not begun, and return the key with which to advance it."""
        self._searches[key := secrets.token_hex(8)] = reports
        if len(self._searches) > MOST_KEPT:
            self._searches.popitem(last=False)
        return key

    async def advance(
        self, key: str, is_hidden: bool, is_cancelled: Callable[[], Awaitable[bool]]
    ) -> dict[str, Any]:
        """Search until the next report, once the searches that asked earlier have had their turn.

        The answer has that `report`, or else `is_lost` if the search is no longer kept. It is empty
        if the page is hidden and another that is in sight is searching.
        """
        if (reports := self._searches.get(key)) is None:
            return {"is_lost": True}
        self._searches.move_to_end(key)
        async with self._turn:
            if not is_hidden or time.monotonic() - self._last_seen_at > _QUIET_SECONDS:
                return {} if await is_cancelled() else await self._next(key, reports, is_hidden)
        await asyncio.sleep(_QUIET_SECONDS)
        return {}

    async def _next(self, key: str, reports: Reports, is_hidden: bool) -> dict[str, Any]:
        report = await asyncio.wrap_future(self._thread.submit(next, reports, None))
        if not is_hidden:
            self._last_seen_at = time.monotonic()
        if not report or report["is_done"]:
            self._searches.pop(key, None)
        return {"report": report} if report else {"is_lost": True}
