"""The distributed search for Go. As in AlphaGo (2016), one master process holds the tree.

The master selects leaves in batches, and sends each batch to a worker as a job to evaluate. It
backs up each answer as it arrives. If a job is lost, its simulations are cancelled and their
virtual losses are removed.
"""

import math
import time
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from keima._native.search import Channel, Tree
from keima.go import Game
from keima.search.batched import BatchedSearch
from keima.search.interface import ROOT, SearchResult
from keima.search.jobs import Answer, Kind, LeafJob, Root, answer

_VISITS, _IN_FLIGHT, _VALUES = 1, 2, 3  # columns of `Tree.node_counts`
_SHARE_IN_FLIGHT = 0.02
_MOST_RESERVED = 1 << 30  # bytes
_SECONDS_FOR_A_LEAF = 0.01

Leaves = NDArray[np.int32]


class Workers(Protocol):
    """The pool of workers that a distributed search sends its jobs to."""

    def room(self, kind: Kind) -> int | None:
        """Return how many leaves to put in the next job that evaluates a policy, value or rollouts.

        The result is 0 if all workers for this `kind` of job are busy, and None if there are none.
        """

    def send(self, job: LeafJob) -> Hashable: ...

    def receive(self, seconds: float) -> list[tuple[Hashable, Answer | None]]:
        """Wait up to `seconds` for a job to end, and return a (ticket, answer) for each ended job.

        A job's ticket is what `send` returned for it. The answer is None if the job failed or timed
        out.
        """

    def refresh(self) -> None:
        """Start using any workers that have joined the pool, or recovered from a failure."""


@dataclass(eq=False)
class _Batch:
    """Simulations whose leaves were selected together, and sent to workers in one or more jobs.

    Their virtual losses stay in the tree until all of those jobs have ended.
    """

    leaves: Leaves
    repeats: Leaves
    """The leaves that were selected again while an earlier evaluation of them was still pending.

    They are not evaluated again. Their virtual losses only steer selection towards other leaves.
    """
    jobs: dict[Hashable, tuple[Kind, Leaves]] = field(default_factory=dict)
    has_result: bool = False


class DistributedSearch:
    """A search that keeps the tree in this process and has workers evaluate the leaves."""

    def __init__(
        self,
        local: BatchedSearch[Game],
        workers: Workers,
        root: Root,
        most_in_flight: int,
        budget: int | None = None,
    ) -> None:
        """Create a search that uses the tree of `local`, an ordinary search in this process.

        The evaluators of `local` evaluate the root, and any job for which there is no worker.
        `root` is the same position in the form that is sent to workers. At most `most_in_flight`
        leaves await evaluation at once. `budget` is the number of simulations for each move, if
        that is known in advance.
        """
        self._budget = budget or 0
        self._local, self._workers, self._most = local, workers, most_in_flight
        self._origin, self._root = local.root, root
        own = self._evaluators = local.evaluators
        wanted: dict[Kind, object] = {
            "policy": not own.is_joint,
            "value": own.value,
            "rollouts": own.rollouts,
        }
        self._kinds = [kind for kind, is_wanted in wanted.items() if is_wanted]
        self._batches: dict[Hashable, _Batch] = {}

    @property
    def tree(self) -> Tree:
        return self._local.tree

    def advance(self, action: int) -> None:
        self.stop()
        self._root = replace(self._root, actions=(*self._root.actions, action))
        self._local.advance(action)
        if self._root.resumes and self._local.root.passes:
            self._local.root.resume()
            self.tree.advance(-1)  # clear the tree, in which a second pass ended the game

    def run(self, simulations: int, seconds: float = math.inf) -> None:
        """Search until `simulations` more simulations are done, or `seconds` have passed.

        Workers' jobs that are still running when the time is up are left for the next `run` to
        collect, or for `stop` to cancel.
        """
        deadline, tree = time.monotonic() + seconds, self.tree
        self._local.run(0)
        self._workers.refresh()
        tree.reserve(int(min(self._local.memory, _MOST_RESERVED)))
        first = tree.visits(ROOT)
        try:
            while (left := deadline - time.monotonic()) > 0:
                flying = sum(len(batch.leaves) for batch in set(self._batches.values()))
                wanted = (
                    0 if self._local.is_full else first + simulations - tree.visits(ROOT) - flying
                )
                if count := self._room(max(wanted, 0)):
                    self._begin(count)
                elif self._batches or wanted > 0:
                    self._receive(left)
                else:
                    break
        except BaseException:
            self.stop()
            raise
        if simulations and tree.visits(ROOT) == first:
            self._local.run(1)  # with no progress, the caller would assume that the search is over

    def stop(self) -> None:
        """Cancel the simulations that are still waiting for a worker's answer."""
        for batch in set(self._batches.values()):
            self._end(batch)
        self._batches = {}

    def result(self) -> SearchResult:
        return SearchResult.of(self.tree)

    def _most_in_flight(self) -> int:
        """Return how many leaves may await evaluation at once. A larger search allows more.

        Such leaves are selected without knowing each other's results, so many of them make a small
        search weak.
        """
        share = int(_SHARE_IN_FLIGHT * max(self._budget, self.tree.visits(ROOT)))
        return min(self._most, max(share, self._local.settings.leaves_per_batch))

    def _room(self, wanted: int) -> int:
        rooms = [room for kind in self._kinds if (room := self._workers.room(kind)) is not None]
        most = self._most_in_flight()
        size = min(*rooms, max(most // 2, 1)) if rooms else self._local.settings.leaves_per_batch
        free = most - self.tree.in_flight
        return min(size, wanted) if free >= size or not self._batches else 0

    def _begin(self, count: int) -> None:
        tree, own = self.tree, self._evaluators
        leaves, counts = tree.select_leaves(count)
        is_first = counts[:, _IN_FLIGHT] == 1
        if own.is_joint:
            batch = _Batch(leaves[is_first], leaves[~is_first])
            asked = dict.fromkeys(self._kinds, batch.leaves)
        else:
            is_ripe = counts[:, _VISITS] >= self._local.settings.expansion_threshold
            is_kept = is_first | bool(own.rollouts)
            batch = _Batch(leaves[is_kept], leaves[~is_kept], has_result=not own.rollouts)
            asked = {
                "policy": leaves[is_first & is_ripe],
                "value": leaves[is_first & (counts[:, _VALUES] == 0)],
                "rollouts": batch.leaves,
            }
        for kind in (kind for kind in self._kinds if len(asked[kind])):
            seed = int(self._local.rng.integers(2**63))
            job = LeafJob(kind, self._root, tree.paths(asked[kind]), seed)
            if self._workers.room(kind) is None:
                self._take(batch, kind, asked[kind], answer(job, self._origin, own))
            else:
                batch.jobs[ticket := self._workers.send(job)] = kind, asked[kind]
                self._batches[ticket] = batch
        if not batch.jobs:
            self._end(batch)
            if not len(batch.leaves) and self._batches:
                self._receive(_SECONDS_FOR_A_LEAF)  # every selected leaf is in flight, so wait

    def _receive(self, seconds: float) -> None:
        for ticket, found in self._workers.receive(seconds):
            if not (batch := self._batches.pop(ticket, None)):
                continue  # a late answer to a job that was cancelled
            kind, leaves = batch.jobs.pop(ticket)
            if found:
                self._take(batch, kind, leaves, found)
            if not batch.jobs:
                self._end(batch)

    def _take(self, batch: _Batch, kind: Kind, leaves: Leaves, found: Answer) -> None:
        self.tree.expand_many(leaves, found.actions, found.priors)
        if kind != "policy":
            channel = Channel.ROLLOUT if kind == "rollouts" else Channel.NETWORK
            self.tree.backup_many(leaves, found.values, found.scores, channel)
            batch.has_result |= len(leaves) == len(batch.leaves)

    def _end(self, batch: _Batch) -> None:
        (self.tree.release if batch.has_result else self.tree.cancel)(batch.leaves.tolist())
        self.tree.cancel(batch.repeats.tolist())
