"""A search session, which reuses one tree from move to move and decides when to stop searching."""

import math
import time
from collections.abc import Callable, Container, Sequence

from keima._native.search import Tree
from keima.base.seeds import stream
from keima.players.engine.settings import EngineSettings
from keima.search.interface import ROOT, MoveInfo, Search

MOST_VISITS = 2**23  # beyond this, a 32-bit sum of values is too coarse to add one more

_SLICE_SECONDS = 0.1
_BATCHES_PER_SLICE = 8


class SearchSession:
    def __init__(self, settings: EngineSettings) -> None:
        self.settings, self.rng = settings, stream(settings.seed, "engine")
        self.simulations = 0
        """The number of simulations since the position was set."""
        self._search: Search | None = None
        self._root: tuple[object, Sequence[int]] = (None, ())
        # The seconds by which a slice runs late, since it empties its queues after its time is up.
        self._overrun = 0.0

    def set_position(
        self, start: object, actions: Sequence[int], new_search: Callable[[], Search]
    ) -> None:
        """Set the root to the position that `actions` reach from `start`.

        If `start` is the same as in the previous call, and `actions` begin with that call's
        actions, the matching part of the old tree is reused. Otherwise `new_search` creates a new
        tree.
        """
        (old_start, old), self._root = self._root, (start, actions)
        if self._search and (start, actions[: len(old)]) == (old_start, old):
            for action in actions[len(old) :]:
                self._search.advance(action)
        else:
            self._search = None  # free the old tree first, so that two never hold memory at once
            self._search = new_search()
        self.run(0)
        self.simulations = 0

    def run(self, simulations: int = MOST_VISITS, seconds: float = math.inf) -> int:
        """Search until either limit is reached, and return the number of simulations made."""
        assert self._search
        before = self._search.tree.visits(ROOT)
        self._search.run(max(min(simulations, MOST_VISITS - before), 0), seconds)
        self.simulations += (done := self._search.tree.visits(ROOT) - before)
        return done

    def think(
        self,
        started: float,
        aim: float,
        most: float,
        sims: int | None = None,
        stops_early_unless: Container[int] | None = None,
        go_on: Callable[[], bool] = lambda: True,
    ) -> None:
        """Search the current position for one move, within limits on time and on simulations.

        The search ends `aim` seconds after the time `started`. If the best move is still unclear
        then, it may go on until `most` seconds after `started`. It also ends when `go_on` returns
        False, or at the smaller of `sims` and the `sims` setting.

        The limits are checked between short runs of the search. With no time limit, each run is a
        fixed number of simulations, so that the same seed gives the same result.

        If `stops_early_unless` is not None, the search stops as soon as no other move can overtake
        the best in the time that is left. It does not stop early if the best move is one of the
        actions in `stops_early_unless`.
        """
        try:
            self._think(started, aim, most, sims, stops_early_unless, go_on)
        finally:
            self.stop()

    def _think(
        self,
        started: float,
        aim: float,
        most: float,
        sims: int | None,
        stops_early_unless: Container[int] | None,
        go_on: Callable[[], bool],
    ) -> None:
        settings = self.settings
        left = min(count for count in (sims, settings.sims, 2**31 - 1) if count is not None)
        size = settings.leaves_per_batch * _BATCHES_PER_SLICE * settings.threads
        size = settings.in_flight * _BATCHES_PER_SLICE if settings.cluster else size
        size = settings.sims or size if settings.method == "gumbel" else size
        self._overrun /= 2
        while left > 0 and go_on():
            before = time.monotonic()
            spent = before - started + self._overrun
            if spent >= most or (spent >= aim and _is_clear(self.candidates())):
                return
            if math.isinf(most):
                done = self.run(min(left, size))
            else:
                seconds = min((aim if spent < aim else most) - spent, _SLICE_SECONDS)
                done, now = self.run(left, seconds), time.monotonic()
                self._overrun = max(self._overrun, now - before - seconds)
                if stops_early_unless is not None:
                    best, *others = self.candidates()
                    pace = self.simulations / (now - started) if settings.cluster else 0
                    pace = max(pace, done / (now - before))  # a cluster's answers come in bursts
                    to_come = pace * (started + most - now) + self.tree.in_flight
                    is_sure = not others or best.visits - others[0].visits > to_come
                    if is_sure and best.action not in stops_early_unless:
                        return
            left = left - done if done else 0

    def ponder(self, go_on: Callable[[], bool]) -> None:
        """Search until `go_on` returns False."""
        while go_on():
            if not self.run(seconds=_SLICE_SECONDS / 2):
                time.sleep(_SLICE_SECONDS / 2)
        self.stop()

    def stop(self) -> None:
        """Cancel the simulations that `run` left unfinished."""
        assert self._search
        self._search.stop()

    def candidates(self) -> list[MoveInfo]:
        """Return the root's moves, best first."""
        assert self._search
        return self._search.result().moves(self._search.tree)

    @property
    def tree(self) -> Tree:
        assert self._search
        return self._search.tree

    @property
    def value(self) -> float:
        return self.tree.root_value()


def _is_clear(candidates: Sequence[MoveInfo]) -> bool:
    """Return whether the first of `candidates`, which are ordered best first, is clearly the best.

    It is, unless another move has both a higher value and more than a quarter of its visits.
    """
    best = candidates[0]
    return all(c.value <= best.value for c in candidates[1:] if c.visits > best.visits / 4)
