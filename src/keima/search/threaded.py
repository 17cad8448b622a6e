"""The threaded search for Go: C++ threads share one tree, and GPUs or CPUs evaluate its leaves."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np

from keima._native import engine
from keima._native.search import Rule, Tree
from keima.go import Game
from keima.networks.evaluator import Floats, Seeds
from keima.networks.rollout import RolloutPolicy
from keima.search.interface import Evaluators, SearchResult, tree_options
from keima.search.settings import SearchSettings


class ThreadedSearch:
    """A search for Go in which several C++ threads share one tree, as in AlphaGo (2016).

    If the evaluators include rollouts, the C++ code plays them itself with the `rollout` policy. If
    there is a separate policy network, a new node does not wait for it. It starts with priors from
    a fast linear policy (the paper's tree policy), which the network's priors later replace.
    """

    def __init__(
        self,
        root: Game,
        devices: Sequence[Evaluators[Game]],
        settings: SearchSettings,
        rng: np.random.Generator,
        rule: Rule = Rule.PUCT,
        memory: int = 1 << 30,
        *,
        rollout: RolloutPolicy,
        threads: int = 1,
        reply_share: float = 0,
        symmetries: int = 1,
        resumes: bool = False,
    ) -> None:
        """Create a search of `root`.

        `devices` holds a copy of the same evaluators for each GPU or other device. With `resumes`,
        any passes just before the root are forgotten, so that one more does not end the game.
        """
        first, self._rng, self._threads = devices[0], rng, threads
        has_networks = first.policy or first.value
        self._devices = tuple(
            partial(_evaluate_on_thread, number, each) if number else partial(_evaluate, each)
            for number, each in enumerate(devices)
            if has_networks
        )
        self._search = engine.ThreadedSearch(
            rollout.native,
            root,
            **tree_options(settings, rule),
            memory=memory,
            rollouts=bool(first.rollouts),
            values=bool(first.value),
            priors=bool(first.policy),
            joint=first.is_joint,
            resumes=resumes,
            expansion_threshold=settings.expansion_threshold,
            reply_share=reply_share,
            batch=settings.leaves_per_batch,
            symmetries=symmetries,
        )

    @property
    def tree(self) -> Tree:
        return self._search.tree

    def advance(self, action: int) -> None:
        self._search.advance(action)

    def run(self, simulations: int, seconds: float = math.inf) -> None:
        seed = int(self._rng.integers(2**63))
        self._search.run(simulations, seconds, self._threads, self._devices, seed)

    def stop(self) -> None:
        """Cancel unfinished simulations. This does nothing here, since `run` leaves none."""

    def result(self) -> SearchResult:
        return SearchResult.of(self.tree)


def _evaluate_on_thread(device: int, *request: Any) -> tuple[Floats, Floats, Floats]:
    """Evaluate a batch on the one lasting thread of a device.

    The first device is served by the search's caller, and the others by C++ threads that last for
    one run. cuDNN keeps its plans for each thread, so it would plan afresh for each of those.
    """
    return _thread_of(device).submit(_evaluate, *request).result()


@cache
def _thread_of(device: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, f"device-{device}")


def _evaluate(
    evaluators: Evaluators[Game], is_value: bool, games: list[Game], seeds: Seeds
) -> tuple[Floats, Floats, Floats]:
    evaluator = evaluators.value if is_value else evaluators.policy
    assert evaluator
    output = evaluator(games, seeds)
    return output.policy.ravel(), output.value, output.score
