"""Leela Zero's analysis lines, which Lizzie and Sabaki read."""

import math
import time
from collections.abc import Sequence

from keima.engine.session import SearchSession
from keima.go.coordinates import to_vertex
from keima.protocols.gtp.protocol import Channel, GtpError, read_colour, read_integer
from keima.search.interface import MoveInfo

_MOST_MOVES = 30


def read_arguments(arguments: Sequence[str], to_move: int) -> tuple[int, float]:
    """[COLOUR] [[interval] CENTISECONDS], as a colour and seconds."""
    words = list(arguments)
    colour = read_colour(words.pop(0)) if words and words[0][0] in "bwBW" else to_move
    words = words[1:] if words[:1] == ["interval"] else words
    if len(words) > 1:
        raise GtpError("only a colour and an interval are supported")
    return colour, read_integer(words[0]) / 100 if words else 1.0


class Reporter:
    """Each call sends a line, if one is due."""

    def __init__(
        self, channel: Channel, session: SearchSession, size: int, interval: float
    ) -> None:
        self._channel, self._session, self._size, self._interval = channel, session, size, interval
        self._sent_at = time.monotonic()

    def __call__(self) -> None:
        if time.monotonic() - self._sent_at >= self._interval:
            self._sent_at = time.monotonic()
            tried = [each for each in self._session.candidates() if each.visits][:_MOST_MOVES]
            self._channel.stream(" ".join(self._info(n, each) for n, each in enumerate(tried)))

    def _info(self, order: int, candidate: MoveInfo) -> str:
        rate = (candidate.value + 1) / 2
        bound = max(rate - 1 / math.sqrt(candidate.visits), 0)  # two of the largest standard errors
        line = " ".join(to_vertex(action, self._size) for action in candidate.pv)
        return (
            f"info move {to_vertex(candidate.action, self._size)} visits {candidate.visits} "
            f"winrate {rate * 10000:.0f} prior {candidate.prior * 10000:.0f} "
            f"lcb {bound * 10000:.0f} order {order} pv {line}"
        )
