"""A search session: one tree, reused from move to move."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from keima._native.engine import Search
from keima._native.search import Rule
from keima.base.progress import note
from keima.base.seeds import stream
from keima.engine.candidates import MOST_VISITS, MoveInfo, best_first
from keima.engine.settings import EngineSettings
from keima.go import KOMI_TOLERANCE, Game
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.networks.rollout import RolloutPolicy
from keima.search.zero import Judge

Device = Callable[[bool, NDArray[np.uint8]], NDArray[np.float32]]


@dataclass(frozen=True)
class LoadedModels:
    """The networks and rollout policy that a search uses."""

    rollout: RolloutPolicy
    devices: Sequence[Device] = ()
    size: int | None = None
    """The board that the networks read."""
    value_komi: float | None = None
    rule: Rule = Rule.PUCT
    judge: Judge[Game] | None = None
    """A Zero network, in place of the devices."""


class Searching(Protocol):
    @property
    def visits(self) -> int: ...
    def advance(self, action: int) -> None: ...
    def run(
        self, simulations: int, seconds: float, threads: int, devices: tuple[Device, ...], seed: int
    ) -> None: ...
    def root_value(self) -> float: ...
    def root_moves(self) -> list[tuple[int, float, int, float, list[int]]]: ...


class SearchSession:
    def __init__(self, models: LoadedModels, settings: EngineSettings) -> None:
        self._models, self._settings = models, settings
        self._search: Searching | None = None
        self._root: Record | None = None
        self._warned: set[str] = set()
        self._rng = stream(settings.seed, "engine")

    def set_position(self, state: MatchState, colour: int) -> None:
        """Make this the root, keeping the subtree if it follows from the last one."""
        root = replace(state.record(colour), komi=state.area_komi(colour))
        old, self._root = self._root, root
        if self._search and old and old == replace(root, actions=root.actions[: len(old.actions)]):
            for action in root.actions[len(old.actions) :]:
                self._search.advance(action)
        else:
            self._search = None  # first, so that two trees never hold memory at once
            self._search = self._new_search(state, root)
        self.run(0)

    def run(self, simulations: int = MOST_VISITS, seconds: float = math.inf) -> int:
        """Return the simulations that it made."""
        assert self._search
        before, seed = self._search.visits, int(self._rng.integers(2**63))
        count = max(min(simulations, MOST_VISITS - before), 0)
        self._search.run(count, seconds, self._settings.threads, tuple(self._models.devices), seed)
        return self._search.visits - before

    def candidates(self) -> list[MoveInfo]:
        assert self._search
        return best_first(self._search.root_moves())

    @property
    def value(self) -> float:
        assert self._search
        return self._search.root_value()

    def _new_search(self, state: MatchState, root: Record) -> Searching:
        settings = self._settings
        values = "v" in settings.uses and self._suits_value_network(state, root.komi)
        return Search(
            self._models.rollout.native,
            root.replay(),
            rule=self._models.rule,
            exploration=settings.exploration,
            mixing=settings.mixing,
            virtual_loss=settings.virtual_loss,
            memory=settings.memory_mb << 20,
            rollouts="r" in settings.uses or not values,
            values=values,
            priors="p" in settings.uses,
            expansion_threshold=settings.expansion_threshold,
            prior_temperature=settings.prior_temperature,
            reply_share=settings.reply_share,
            batch=settings.leaves_per_batch,
            symmetries=settings.symmetries,
        )

    def _suits_value_network(self, state: MatchState, area_komi: float) -> bool:
        """The network knows one komi and no handicap. Rollouts count what is really there."""
        trained = self._models.value_komi
        if trained is None or (area_komi == trained and not state.handicap):
            return True
        suits = abs(area_komi - trained) <= KOMI_TOLERANCE and not state.handicap
        self._warn(state, "it may misjudge a close game" if suits else "rollouts alone will judge")
        return suits

    def _warn(self, state: MatchState, outcome: str) -> None:
        game = f"komi {state.komi:g}" + (" by territory" if state.rules == "japanese" else "")
        game += f" and handicap {state.handicap}" if state.handicap else ""
        learnt = f"The value network learnt even games at komi {self._models.value_komi:g}."
        if (warning := f"{learnt} With {game}, {outcome}.") not in self._warned:
            self._warned.add(warning)
            note(warning)
