"""The distributed search: its speed beside threads, the master's own limit, and what delay costs.

    python benchmarks/distributed.py ray master strength

`strength` plays 9x9 against the same search with 8 leaves in flight. Its workers are in this
process and answer in order, so there are always as many leaves in flight as the search allows.
"""

import argparse
import pickle
import time
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from pairs import compare, simulations_per_second

from keima.arena.ratings import cross_table, win_rate
from keima.arena.referee import Conditions, play_game
from keima.arena.schedule import make_openings, schedule
from keima.base.settings import Resources
from keima.go import BLACK
from keima.go.match_state import MatchState
from keima.players.engine.go_bot import GoBot
from keima.players.parsing import parse_player
from keima.players.spec import PlayerSpec
from keima.search.jobs import Answer, Kind, LeafJob, answer

_PLAYER = "alphago,from=shipped"


class Queue:
    """Workers that answer the oldest job whenever the master waits."""

    def __init__(self, batch: int, work: Callable[[LeafJob], Answer]) -> None:
        self._batch, self._work, self._jobs = batch, work, deque[LeafJob]()

    def room(self, kind: Kind) -> int:
        return self._batch

    def send(self, job: LeafJob) -> Hashable:
        self._jobs.append(job)
        return job.seed

    def receive(self, seconds: float) -> list[tuple[Hashable, Answer | None]]:
        return [((job := self._jobs.popleft()).seed, self._work(job))]

    def refresh(self) -> None:
        """Do nothing, since these workers never leave or join."""


def queued(bot: Any, in_flight: int, workers: Queue) -> GoBot:
    settings = bot.settings.model_copy(update={"in_flight": in_flight, "cluster": "queue"})
    return GoBot(replace(bot.session.models, workers=workers), settings)


def beside_threads() -> None:
    cores = Resources().core_count()
    ours, theirs = (
        partial(simulations_per_second, f"{_PLAYER},seconds=2,{keys}", MatchState())
        for keys in (f"cluster=local,network_workers={cores}", f"threads={cores}")
    )
    compare("Simulations a second through Ray", ours, "Threads", theirs, rounds=3)


def master() -> None:
    """The answers are made in advance, from those of real positions."""
    bot: Any = parse_player(_PLAYER).bot()
    local, real = bot.session.batched(MatchState(), BLACK), list[Answer]()

    def record(job: LeafJob) -> Answer:
        real.append(answer(job, local.root, local.evaluators))
        return real[-1]

    session = queued(bot, 64, Queue(32, record)).session
    session.set_state(MatchState(), BLACK)
    session.run(2000)
    columns = [np.concatenate([getattr(a, name) for a in real]) for name in Answer.__slots__[:4]]

    def at_once(job: LeafJob) -> Answer:
        count = int((job.paths < 0).sum())
        first = job.seed % (len(columns[0]) - count)
        values, scores, actions, priors = (each[first : first + count] for each in columns)
        return Answer(values, scores, actions, priors, 0)

    for _ in range(3):
        session = queued(bot, 1024, Queue(256, at_once)).session
        session.set_state(MatchState(), BLACK)
        started = time.perf_counter()
        rate = session.run(200_000) / (time.perf_counter() - started)
        print(f"The master, on one core: {rate:,.0f} leaves a second.")


class QueuedSpec(PlayerSpec):
    """A player whose name is its number of leaves in flight."""

    def bot(self, seed: int = 0, patience: float = 300, game: str = "go") -> GoBot:
        bot: Any = super().bot(seed)
        origin = lru_cache(1)(lambda state: bot.session.batched(*pickle.loads(state)))

        def work(job: LeafJob) -> Answer:
            search = origin(job.root.origin)
            return answer(job, search.root, search.evaluators)

        return queued(bot, int(self.name), Queue(int(self.name) // 4, work))


def strength(games: int, simulations: int) -> None:
    spec = parse_player(f"{_PLAYER},sims={simulations}")
    names = ["512", "8"]
    specs: dict[str, PlayerSpec] = {
        name: QueuedSpec(name, "alphago", spec.settings, spec.model) for name in names
    }
    scheduled = schedule(names, make_openings(games // 2, 4, 9, seed=0))
    records = [play_game(each, specs, Conditions(size=9), None).record for each in scheduled]
    rate = win_rate(cross_table(records, names)[0, 1], games)
    print(f"in_flight=512 scores {rate.value:.0%} ({rate.low:.0%} to {rate.high:.0%}).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", nargs="+", choices=["ray", "master", "strength"])
    parser.add_argument("--games", type=int, default=30)
    parser.add_argument("--simulations", type=int, default=600)
    options = parser.parse_args()
    figures = {"ray": beside_threads, "master": master}
    for name in options.figures:
        figures.get(name, partial(strength, options.games, options.simulations))()


if __name__ == "__main__":
    main()
