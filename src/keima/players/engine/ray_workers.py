"""The workers of a distributed search, as Ray actors. Ray places them and restarts any that die."""

import math
import pickle
import tempfile
import time
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from keima.base.process import keep_freed_memory
from keima.base.progress import note
from keima.go import Game
from keima.networks.model_files import DESCRIPTION, WEIGHTS
from keima.players.engine.go_session import GoSession
from keima.players.engine.loading import load_go_models
from keima.players.engine.ray_cluster import LOCAL, connect
from keima.players.engine.settings import EngineSettings
from keima.search.interface import Evaluators
from keima.search.jobs import Answer, Kind, LeafJob, answer

_WORKERS_KEYS = {
    *("cluster", "rollout_workers", "network_workers", "worker_gpus", "leaves_per_batch"),
    *("uses", "priors", "prior_temperature", "symmetries", "ensemble", "fill_eyes", "precision"),
}
_SECONDS_TO_START = 20
_JOBS_EACH = 2  # so that a worker's next job is already queued when it finishes one
_SHORTEST_JOB, _LONGEST_JOB = 0.012, 0.04  # seconds
_LEAST_PATIENCE = 0.5
_SECONDS_BETWEEN_PINGS = 1


class Worker:
    """A Ray actor that holds a copy of the models and evaluates leaves for a distributed search."""

    def __init__(self, settings: EngineSettings) -> None:
        keep_freed_memory()
        self._settings, self._origin = settings, lru_cache(4)(self._replay)
        self._session: GoSession | None = None

    def ping(self, weights: Sequence[Any]) -> None:
        """Load the models if they are not loaded yet. Returning shows that the worker is ready.

        `weights` is a list of one Ray object reference, to the contents of the model files. Ray
        would fetch a bare reference on every call. Inside a list, it is fetched only when needed.
        """
        import ray

        if self._session:
            return
        with tempfile.TemporaryDirectory() as folder:
            for name, content in ray.get(weights[0]).items():
                (file := Path(folder, name)).parent.mkdir(exist_ok=True)
                file.write_bytes(content)
            self._session = GoSession(load_go_models(Path(folder), self._settings), self._settings)

    def answer(self, job: LeafJob) -> Answer:
        return answer(job, *self._origin(job.root.origin))

    def _replay(self, origin: bytes) -> tuple[Game, Evaluators[Game]]:
        assert self._session, "Ray has restarted it, and it needs a ping"
        search = self._session.batched(*pickle.loads(origin))
        return search.root, search.evaluators


@dataclass(eq=False)
class _Actor:
    handle: Any
    rolls_out: bool
    jobs: dict[Any, tuple[float, int, bool]] = field(default_factory=dict)
    """The worker's unfinished jobs, keyed by their Ray references.

    Each value is (time sent, number of leaves, whether the worker was idle at that time).
    """
    is_ready: bool = False
    ping: Any = None
    pinged_at: float = -math.inf
    seconds_a_leaf: float = 0
    delay: float = 0
    """The average round-trip latency of a job in seconds, not counting the work itself."""

    def patience(self) -> float:
        """Return the number of seconds after which this worker's oldest job is overdue."""
        work = sum(leaves for _, leaves, _ in self.jobs.values()) * self.seconds_a_leaf
        return max(10 * (work + self.delay), _LEAST_PATIENCE)


class RayWorkers:
    """A pool of Ray actors that evaluate the jobs of a distributed search.

    A worker that fails or is overdue gets no more jobs until it has answered a ping.
    """

    def __init__(self, out: Path, settings: EngineSettings) -> None:
        assert settings.cluster
        counts = {True: settings.rollout_workers, False: settings.network_workers}
        connect(settings.cluster, settings.worker_gpus * counts[False])

        import ray

        self._ray, self._least, self._is_alone = ray, settings.leaves_per_batch, False
        self._weights = ray.put(_files(out, settings))  # kept for actors that restart
        kind = ray.remote(max_restarts=-1)(Worker)
        # In a local cluster a worker reserves no core, so all players' workers share them.
        core, gpus = (
            {"num_cpus": int(settings.cluster != LOCAL)},
            {"num_cpus": 0, "num_gpus": settings.worker_gpus},
        )
        # Ray does not hide a node's GPUs from a worker that reserved none of them.
        on_cpu = settings.model_copy(update={"devices": "cpu"})

        def start(rolls_out: bool) -> _Actor:
            has_gpu = settings.worker_gpus and not rolls_out
            options, own = (gpus, settings) if has_gpu else (core, on_cpu)
            return _Actor(kind.options(**options).remote(own), rolls_out)

        self._actors = [start(role) for role, count in counts.items() for _ in range(count)]
        self._look_for_absent(_SECONDS_TO_START)

    @property
    def ready(self) -> int:
        return sum(actor.is_ready for actor in self._actors)

    def room(self, kind: Kind) -> int | None:
        """Return the number of leaves that the next job of this kind should have.

        The result is 0 if all workers for this kind of job are busy, and None if none is available.
        A job is sized to last several times the network latency, so that a worker spends little of
        its time waiting.
        """
        if not (actor := self._least_busy(kind)):
            return None
        if len(actor.jobs) >= _JOBS_EACH:
            return 0
        seconds = min(max(4 * actor.delay, _SHORTEST_JOB), max(_LONGEST_JOB, actor.delay))
        return max(int(seconds / (actor.seconds_a_leaf or math.inf)), self._least)

    def send(self, job: LeafJob) -> Hashable:
        actor = self._least_busy(job.kind)
        assert actor
        ticket: Hashable = actor.handle.answer.remote(job)
        actor.jobs[ticket] = time.monotonic(), int((job.paths < 0).sum()), not actor.jobs
        return ticket

    def receive(self, seconds: float) -> list[tuple[Hashable, Answer | None]]:
        owners = {ticket: actor for actor in self._actors for ticket in actor.jobs}
        ended, _ = self._ray.wait(list(owners), timeout=min(seconds, _LEAST_PATIENCE / 5))
        if ended:
            return [(ended[0], self._collect(owners[ended[0]], ended[0]))]
        overdue = [
            actor
            for actor in set(owners.values())
            if time.monotonic() - min(actor.jobs.values())[0] > actor.patience()
        ]
        return [(ticket, None) for actor in overdue for ticket in self._give_up(actor)]

    def refresh(self) -> None:
        self._look_for_absent(0)

    def _least_busy(self, kind: Kind) -> _Actor | None:
        able = [a for a in self._actors if a.is_ready and a.rolls_out == (kind == "rollouts")]
        return min(able, key=lambda actor: len(actor.jobs), default=None)

    def _collect(self, actor: _Actor, ticket: Any) -> Answer | None:
        sent_at, leaves, was_alone = actor.jobs.pop(ticket)
        try:
            found: Answer = self._ray.get(ticket)
        except self._ray.exceptions.RayError:
            actor.is_ready = False  # its other job will fail too
            return None
        pace = found.seconds / leaves
        actor.seconds_a_leaf += (pace - actor.seconds_a_leaf) * (0.2 if actor.seconds_a_leaf else 1)
        delay = time.monotonic() - sent_at - found.seconds
        # A longer delay means that the master was not waiting for the answer.
        if was_alone and delay < actor.patience():
            actor.delay += 0.2 * (delay - actor.delay)
        return found

    def _give_up(self, actor: _Actor) -> list[Hashable]:
        tickets, actor.jobs, actor.is_ready = list(actor.jobs), {}, False
        return tickets

    def _look_for_absent(self, seconds: float) -> None:
        absent, now = [actor for actor in self._actors if not actor.is_ready], time.monotonic()
        for actor in absent:
            if not actor.ping and now - actor.pinged_at > _SECONDS_BETWEEN_PINGS:
                actor.ping, actor.pinged_at = actor.handle.ping.remote([self._weights]), now
        pings = {actor.ping: actor for actor in absent if actor.ping}
        for ping in (
            self._ray.wait(list(pings), num_returns=len(pings), timeout=seconds)[0] if pings else ()
        ):
            pings[ping].ping = None
            with suppress(self._ray.exceptions.RayError):
                self._ray.get(ping)
                pings[ping].is_ready = True
        if (is_alone := not self.ready) != self._is_alone:
            self._is_alone = is_alone
            note(
                "No worker answers, so the master searches alone."
                if is_alone
                else "The workers are back."
            )


_started = cache(RayWorkers)


def ray_workers(out: Path, settings: EngineSettings) -> RayWorkers:
    """Return the pool of workers for these models and settings, and start it if needed.

    Within a process, all games and players that evaluate leaves in the same way share one pool.
    """
    own = settings.model_dump(include=_WORKERS_KEYS)
    return _started(out, EngineSettings(**own, rollout_share=float(settings.rollout_share > 0)))


def _files(out: Path, settings: EngineSettings) -> dict[str, bytes]:
    """Return the contents of the model files that a worker needs, keyed by their paths in `out`.

    `out` holds either a single policy-value network, or the 2016 paper's models in subfolders. Of
    the latter, a worker needs the rollout policy, the value network, and the policy network that
    gives the priors.
    """
    folders = (".", "rollout-policy", f"{settings.priors}-policy", "value")
    names = (f"{folder}/{name}" for folder in folders for name in (DESCRIPTION, WEIGHTS))
    return {name: (out / name).read_bytes() for name in names if (out / name).exists()}
