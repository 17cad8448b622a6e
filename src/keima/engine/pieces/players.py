"""Whoever takes a turn in one game of chess or shogi."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from keima.base.seeds import stream
from keima.engine.candidates import MOST_VISITS, MoveInfo, best_first, lead
from keima.engine.pieces.limits import Limits
from keima.engine.settings import EngineSettings
from keima.engine.timed_search import TimedSearch
from keima.games.chess_shogi import Position
from keima.games.chess_shogi.starts import random_action
from keima.search.zero import Floats, Judge

DECLARE = -2

_SLICE_SECONDS = 0.02
_BATCHES_PER_SLICE = 4
_SIMS_PER_PLY = 200


class Mover(ABC):
    @abstractmethod
    def move(self, position: Position, limits: Limits) -> int:
        """A legal action, RESIGN, or a rightful DECLARE."""

    def close(self) -> None:  # noqa: B027
        """Free what it holds."""


class Random(Mover):
    def __init__(self, seed: int) -> None:
        self._rng = stream(seed, "random player")

    def move(self, position: Position, limits: Limits) -> int:
        return random_action(position, self._rng)


class PieceEngine(Mover):
    """Zero's search. It keeps the subtree of the moves that were played, and never resigns."""

    def __init__(self, judge: Judge[Position], settings: EngineSettings) -> None:
        self._judge, self._settings = judge, settings
        self._rng = stream(settings.seed, "engine")
        self._search: TimedSearch[Position] | None = None
        self._is_narrowed = False
        self.sims = 0
        """Those of the latest move."""

    def move(self, position: Position, limits: Limits) -> int:
        started = time.monotonic()
        self.set_position(position, limits.only)
        self.think(limits, started)
        return self.candidates()[0].action

    def set_position(self, position: Position, only: Sequence[int] = ()) -> None:
        old = self._search.root if self._search and not (only or self._is_narrowed) else None
        if self._search and old and position.follows(old):
            for action in position.actions[old.turn :]:
                self._search.advance(action)
        else:
            self._search = None  # first, so that two trees never hold memory at once
            judge = _narrowed(self._judge, position, only) if only else self._judge
            self._search = TimedSearch(position, judge, self._settings, self._rng)
        self._is_narrowed, self.sims = bool(only), 0
        self._search.run(0, 0)

    def think(
        self, limits: Limits, started: float, go_on: Callable[[], bool] = lambda: True
    ) -> None:
        """Within the player's own budget too. A depth counts as simulations, as a tree has none."""
        assert self._search
        by_depth = None if limits.depth is None else limits.depth * _SIMS_PER_PLY
        counts = (limits.sims, by_depth, self._settings.sims, MOST_VISITS - self._search.visits)
        left = min(count for count in counts if count is not None)
        colour = self._search.root.to_move
        own = self._settings.time_limit(limits.has_an_end(colour))
        deadline = started + min(own, limits.allot(colour))
        while left > 0 and (seconds := deadline - time.monotonic()) > 0 and go_on():
            before = time.monotonic()
            if not (done := self._run(left, seconds)):
                return
            left -= done
            still_to_come = done * seconds / (time.monotonic() - before)
            if limits.is_on_the_clock(colour) and self._is_sure(still_to_come):
                return

    def ponder(self, go_on: Callable[[], bool]) -> None:
        """Search for as long as `go_on` says."""
        assert self._search
        while go_on():
            if not self._run(MOST_VISITS - self._search.visits, math.inf):
                time.sleep(_SLICE_SECONDS)

    def candidates(self) -> list[MoveInfo]:
        """Best first. A move that wins at once needs no visits."""
        assert self._search
        root, moves = self._search.root, best_first(self._search.root_moves())
        for move in moves:
            if root.wins_by(move.action):
                moves.remove(move)
                return [replace(move, value=1), *moves]
        return moves

    def _is_sure(self, still_to_come: float) -> bool:
        assert self._search
        moves = best_first(self._search.root_moves())
        return len(moves) == 1 or lead(moves) > still_to_come

    def _run(self, most: int, seconds: float) -> int:
        assert self._search
        before = self._search.visits
        self._search.run(min(most, self._settings.leaves_per_batch * _BATCHES_PER_SLICE), seconds)
        self.sims += (done := self._search.visits - before)
        return done


def _narrowed(judge: Judge[Position], root: Position, only: Sequence[int]) -> Judge[Position]:
    def narrowed(positions: Sequence[Position], seeds: NDArray[np.uint64]) -> tuple[Floats, Floats]:
        logits, values = judge(positions, seeds)
        if positions[0] is root:
            logits[0, [action for action in root.legal_actions if action not in only]] = -np.inf
        return logits, values

    return narrowed
