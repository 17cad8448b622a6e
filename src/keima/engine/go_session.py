"""The search of a Go bot: which models and which driver suit a position."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from keima._native.search import Rule
from keima.base.progress import note
from keima.engine.session import SearchSession
from keima.engine.settings import EngineSettings
from keima.go import KOMI_TOLERANCE, Game
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.networks.rollout import RolloutPolicy
from keima.search.batched import BatchedSearch
from keima.search.go_priors import GoPriors
from keima.search.interface import Evaluators, Search
from keima.search.threaded import ThreadedSearch


@dataclass(frozen=True)
class LoadedModels:
    """The networks and rollout policy that a search uses."""

    rollout: RolloutPolicy
    devices: Sequence[Evaluators[Game]] = (Evaluators(None),)
    """The same networks, on each device."""
    size: int | None = None
    """The board that the networks read, unless they read any."""
    value_komi: float | None = None
    """That of the value's training games, unless it takes any komi."""
    rule: Rule = Rule.PUCT

    @property
    def passes_by_search(self) -> bool:
        """A network from self-play knows to capture dead stones, and when to pass."""
        return self.devices[0].is_joint and self.value_komi is not None


class GoSession(SearchSession):
    def __init__(self, models: LoadedModels, settings: EngineSettings) -> None:
        super().__init__(settings)
        self._models, self._warned = models, set[str]()

    def set_state(self, state: MatchState, colour: int) -> None:
        root = replace(state.record(colour), komi=state.area_komi(colour))
        # Only the threaded driver can forget a pass, after which the bot decides whether to stop.
        resumes = root.actions[-1:] == (state.pass_action,) and not self._models.passes_by_search
        halves = self.settings.method == "gumbel" and not resumes
        start = replace(root, actions=()), halves
        self.set_position(start, root.actions, lambda: self._new_search(state, root, halves))

    def _new_search(self, state: MatchState, root: Record, halves: bool) -> Search:
        models, settings, game = self._models, self.settings, root.replay()
        devices = [self._evaluators(each, state, root.komi) for each in models.devices]
        if devices[0].is_joint and settings.rollout_share:
            settings = settings.model_copy(update={"mixing": settings.rollout_share})
        shared = settings, self.rng, models.rule, settings.memory_mb << 20
        if halves:
            policy = devices[0].policy or GoPriors(models.rollout.tree_policy)
            return BatchedSearch(game, replace(devices[0], policy=policy), *shared)
        return ThreadedSearch(
            game,
            devices,
            *shared,
            rollout=models.rollout,
            threads=settings.threads,
            reply_share=settings.reply_share,
            symmetries=settings.symmetries,
            resumes=not models.passes_by_search,
        )

    def _evaluators(
        self, own: Evaluators[Game], state: MatchState, komi: float
    ) -> Evaluators[Game]:
        """A value that knows one komi and no handicap may give way to rollouts."""
        trained, uses, value = self._models.value_komi, self.settings.uses, own.value
        if value and trained is not None and (komi != trained or state.handicap):
            if own.is_joint:
                self._warn(state, "it may misjudge the game")
            elif abs(komi - trained) <= KOMI_TOLERANCE and not state.handicap:
                self._warn(state, "it may misjudge a close game")
            else:
                self._warn(state, "the search uses rollouts in its place")
                value = None
        if own.is_joint:
            has_rollouts = self.settings.rollout_share > 0
            return replace(own, rollouts=self._models.rollout.rollouts) if has_rollouts else own
        value = value if "v" in uses else None
        return Evaluators(
            GoPriors(own.policy, self.settings.prior_temperature) if "p" in uses else None,
            value,
            self._models.rollout.rollouts if "r" in uses or not value else None,
        )

    def _warn(self, state: MatchState, outcome: str) -> None:
        game = f"komi {state.komi:g}" + (" by territory" if state.rules == "japanese" else "")
        game += f" and handicap {state.handicap}" if state.handicap else ""
        known = f"The value network was trained on even games at komi {self._models.value_komi:g}."
        if (warning := f"{known} With {game}, {outcome}.") not in self._warned:
            self._warned.add(warning)
            note(warning)
