"""The models that a search of Go has loaded, and the choice of which ones it uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from keima._native.search import Rule
from keima.games.go import GO
from keima.go import Game
from keima.networks.rollout import RolloutPolicy
from keima.players.engine.settings import EngineSettings
from keima.players.player import Player
from keima.players.policy import PolicyPlayer
from keima.players.searching import SearchPlayer
from keima.search.distributed import Workers
from keima.search.go_priors import GoPriors, playing_to_the_end
from keima.search.interface import Evaluators


@dataclass(frozen=True)
class LoadedModels:
    """The networks and rollout policy that a search uses."""

    rollout: RolloutPolicy
    devices: Sequence[Evaluators[Game]] = (Evaluators(None),)
    """A copy of the same networks for each device."""
    size: int | None = None
    """The board size that the networks require, or None if they take any."""
    value_komi: float | None = None
    """The komi of the value network's training games, or None if it takes any komi."""
    rule: Rule = Rule.PUCT
    predicts_score: bool = False
    workers: Workers | None = None
    """The workers of a distributed search, which have loaded the same models."""

    @property
    def passes_by_search(self) -> bool:
        """Whether the bot passes only when its search chooses to, with no help from rollouts.

        This is true for a network that was trained by self-play, which has learnt to capture dead
        stones and to pass.
        """
        return self.devices[0].is_joint and self.value_komi is not None

    def evaluators(self, settings: EngineSettings, keeps_value: bool) -> list[Evaluators[Game]]:
        """Return the policy, value and rollout evaluators that `settings` select, for each device.

        If `keeps_value` is false, a separate value network is left out, and rollouts give the
        values instead. A single policy-value network always keeps its value.
        """
        uses, rollouts, chosen = settings.uses, self.rollout.rollouts, []
        for own in self.devices:
            if own.is_joint:
                chosen.append(replace(own, rollouts=rollouts) if settings.rollout_share else own)
                continue
            policy = GoPriors(own.policy, settings.prior_temperature) if "p" in uses else None
            value = own.value if keeps_value and "v" in uses else None
            chosen.append(Evaluators(policy, value, rollouts if "r" in uses or not value else None))
        return chosen

    def with_priors(self, evaluators: Evaluators[Game]) -> Evaluators[Game]:
        """Return the evaluators, with a source of priors added if they have no policy network.

        That source is the tree policy, the fast pattern-based policy of the 2016 paper.
        """
        return replace(evaluators, policy=evaluators.policy or GoPriors(self.rollout.tree_policy))

    def player(self, settings: EngineSettings) -> Player:
        """Return a player that uses these models to play many games in one batch.

        It expects the games to be scored with every stone on the board counted as alive.
        """
        if settings.sims == 0 and (policy := self.devices[0].policy):
            return PolicyPlayer(policy, settings.temperature)
        evaluators = self.with_priors(self.evaluators(settings, keeps_value=True)[0])
        if evaluators.is_joint and evaluators.value and not self.passes_by_search:
            network = playing_to_the_end(evaluators.value)
            evaluators = replace(evaluators, policy=network, value=network)
        return SearchPlayer(GO, evaluators, settings.search(), self.rule, settings.lower_bound)
