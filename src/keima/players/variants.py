"""The paper's seven variants and two more players, made from a run's four models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.settings import Resources
from keima.games.go import GO
from keima.go import Game
from keima.networks.evaluator import Floats
from keima.networks.hardware import Hardware
from keima.networks.inference import NetworkEvaluator
from keima.networks.networks import PolicyNetwork, ValueNetwork
from keima.networks.rollout import RolloutPolicy
from keima.networks.torch_backend import network_evaluator
from keima.players.player import Player
from keima.players.policy import PolicyPlayer, after_state_player
from keima.players.searching import SearchPlayer
from keima.search.go_priors import GoPriors
from keima.search.interface import Evaluators
from keima.search.settings import SearchSettings

SEARCHERS = ("rvp", "vp", "rp", "rv", "v", "r")


class Models:
    """The models in a workspace's `out` folder, each loaded when it is first used."""

    def __init__(
        self, out: Path | str, size: int | None = None, resources: Resources | None = None
    ) -> None:
        self._out, self._size = Path(out), size
        self._hardware = Hardware.for_play(resources or Resources())
        self._evaluators: dict[tuple[str, bool], NetworkEvaluator] = {}

    def sl(self, games: Sequence[Game]) -> Floats:
        """Return the SL policy's logits, as [game, point]."""
        return self.evaluator("sl-policy", exact=True)(games).policy

    def rl(self, games: Sequence[Game]) -> Floats:
        return self.evaluator("rl-policy", exact=True)(games).policy

    def value(self, games: Sequence[Game]) -> Floats:
        return self.evaluator("value", exact=True)(games).value

    def evaluator(self, stage: str, exact: bool = False) -> NetworkEvaluator:
        if (stage, exact) not in self._evaluators:
            kind = ValueNetwork if stage == "value" else PolicyNetwork
            network = kind.load(self._out / stage, self._size)
            hardware = replace(self._hardware, quantises=False) if exact else self._hardware
            self._evaluators[stage, exact] = network_evaluator(network, hardware)
        return self._evaluators[stage, exact]

    @cached_property
    def rollout(self) -> RolloutPolicy:
        return RolloutPolicy.load(self._out / "rollout-policy", self._size)

    def player(self, name: str, settings: SearchSettings) -> Player:
        """Return the player with this name.

        The letters of a searching player's name say what it uses: `r` for rollouts, `v` for the
        value network, and `p` for the policy network. Without `p`, the tree policy gives the
        priors.

        The players `p` and `rl` play the top move of the SL and the RL policy. `q` plays the move
        that leads to the position that the value network rates best.
        """
        if name == "q":
            return after_state_player(self.evaluator("value"))
        if name in ("p", "rl"):
            return PolicyPlayer(self.evaluator("sl-policy" if name == "p" else "rl-policy"), 0)
        if name not in SEARCHERS:
            raise KeimaError(
                f"There is no player {name!r}. Use {', '.join(SEARCHERS)}, p, rl or q."
            )
        if "p" in name:
            policy = self.evaluator(f"{settings.priors}-policy")
            priors = GoPriors(policy, settings.prior_temperature)
        else:
            priors = GoPriors(self.rollout.tree_policy)
        value = self.evaluator("value") if "v" in name else None
        rollouts = self.rollout.rollouts if "r" in name else None
        return SearchPlayer(GO, Evaluators[Game](priors, value, rollouts), settings)
