"""A Go bot's search across moves, which picks the networks and the kind of search to use."""

import pickle
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keima._native.search import Rule
from keima.base.progress import note
from keima.go import KOMI_TOLERANCE, Game
from keima.go.match_state import MatchState
from keima.players.engine.loaded_models import LoadedModels
from keima.players.engine.session import SearchSession
from keima.players.engine.settings import EngineSettings
from keima.search.batched import BatchedSearch
from keima.search.distributed import DistributedSearch
from keima.search.interface import Evaluators, Search
from keima.search.jobs import Root
from keima.search.restrictions import Avoid, avoiding
from keima.search.threaded import ThreadedSearch


class GoSession(SearchSession):
    def __init__(self, models: LoadedModels, settings: EngineSettings) -> None:
        super().__init__(settings)
        self.models, self._warned = models, set[str]()

    def set_state(self, state: MatchState, colour: int, avoid: Sequence[Avoid] = ()) -> None:
        """Set the position to search with `colour` to move, and reuse the tree if possible."""
        root = replace(state.record(colour), komi=state.area_komi(colour))
        # After a pass the bot decides whether to stop, and a reused tree must forget that pass.
        resumes = root.actions[-1:] == (state.pass_action,) and not self.models.passes_by_search
        is_batched = bool(avoid) or (self.settings.method == "gumbel" and not resumes)
        start = replace(root, actions=()), is_batched, (root.actions, *avoid) if avoid else None
        if is_batched:
            self.set_position(start, root.actions, lambda: self.batched(state, colour, avoid))
        else:
            driver = self._distributed if self.models.workers else self._threaded
            self.set_position(start, root.actions, lambda: driver(state, colour))

    def batched(
        self, state: MatchState, colour: int, avoid: Sequence[Avoid] = ()
    ) -> BatchedSearch[Game]:
        """Return a new `BatchedSearch` of the position, separate from the session's own tree."""
        game, evaluators = state.game(colour), self.evaluators(state, colour)[0]
        if not self.models.passes_by_search:
            game.resume()
        evaluators = avoiding(self.models.with_priors(evaluators), game, avoid)
        return BatchedSearch(game, evaluators, *self._options())

    def evaluators(self, state: MatchState, colour: int) -> list[Evaluators[Game]]:
        """Return the evaluators that a search of this position uses, with one set for each device.

        If the value network does not suit the game's komi or handicap, a warning is printed once.
        """
        caveat, keeps_value = self.caveat(state, colour)
        if caveat and caveat not in self._warned:
            self._warned.add(caveat)
            note(caveat)
        return self.models.evaluators(self.settings, keeps_value)

    def caveat(self, state: MatchState, colour: int) -> tuple[str, bool]:
        """Return a warning about the value network, and whether the search should still use it.

        The warning is empty unless the network was trained at another komi, or was trained on even
        games and this game has a handicap.
        """
        own, trained, komi = self.models.devices[0], self.models.value_komi, state.area_komi(colour)
        if not own.value or trained is None or (komi == trained and not state.handicap):
            return "", True
        game = f"komi {state.komi:g}" + (" by territory" if state.rules == "japanese" else "")
        game += f" and handicap {state.handicap}" if state.handicap else ""
        known = f"The value network was trained on even games at komi {trained:g}. With {game},"
        if own.is_joint:
            return f"{known} it may misjudge the game.", True
        if abs(komi - trained) <= KOMI_TOLERANCE and not state.handicap:
            return f"{known} it may misjudge a close game.", True
        return f"{known} the search uses rollouts in its place.", False

    def _distributed(self, state: MatchState, colour: int) -> Search:
        assert self.models.workers
        root = Root(pickle.dumps((state, colour)), (), resumes=not self.models.passes_by_search)
        local = self.batched(state, colour)
        return DistributedSearch(
            local, self.models.workers, root, self.settings.in_flight, self.settings.sims
        )

    def _threaded(self, state: MatchState, colour: int) -> Search:
        return ThreadedSearch(
            state.game(colour),
            self.evaluators(state, colour),
            *self._options(),
            rollout=self.models.rollout,
            threads=self.settings.threads,
            reply_share=self.settings.reply_share,
            symmetries=self.settings.symmetries,
            resumes=not self.models.passes_by_search,
        )

    def _options(self) -> tuple[EngineSettings, np.random.Generator, Rule, int]:
        return self.settings.search(), self.rng, self.models.rule, self.settings.memory_mb << 20
