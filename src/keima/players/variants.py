"""The paper's seven variants and two more players, made from a run's four models."""

from functools import cached_property
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.settings import Resources
from keima.go import Game
from keima.networks.hardware import Hardware
from keima.networks.inference import Inference
from keima.networks.networks import PolicyNetwork, ValueNetwork
from keima.networks.rollout import RolloutPolicy
from keima.players.player import Player
from keima.players.policy import PolicyPlayer, after_state_player
from keima.players.searching import SearchPlayer
from keima.search.evaluator import Evaluator
from keima.search.go_priors import GoPriors
from keima.search.settings import SearchSettings

SEARCHERS = ("rvp", "vp", "rp", "rv", "v", "r")


class Models:
    """The models in a workspace's `out` folder, each loaded when it is first used."""

    def __init__(
        self, out: Path | str, size: int | None = None, resources: Resources | None = None
    ) -> None:
        self._out, self._size = Path(out), size
        self._hardware = Hardware.choose(resources or Resources())

    @cached_property
    def sl(self) -> Inference:
        return Inference(PolicyNetwork.load(self._out / "sl-policy", self._size), self._hardware)

    @cached_property
    def rl(self) -> Inference:
        return Inference(PolicyNetwork.load(self._out / "rl-policy", self._size), self._hardware)

    @cached_property
    def value(self) -> Inference:
        return Inference(ValueNetwork.load(self._out / "value", self._size), self._hardware)

    @cached_property
    def rollout(self) -> RolloutPolicy:
        return RolloutPolicy.load(self._out / "rollout-policy", self._size)

    def player(self, name: str, settings: SearchSettings) -> Player:
        """The letters say what a search uses: rollouts, the value network, the policy network.

        Without `p` the tree policy gives the priors. `p` alone and `rl` play their top move,
        and `q` the move whose result the value network likes best.
        """
        if name == "q":
            return after_state_player(self.value)
        if name in ("p", "rl"):
            return PolicyPlayer(self.sl if name == "p" else self.rl, temperature=0)
        if name not in SEARCHERS:
            raise KeimaError(
                f"There is no player {name!r}. Use {', '.join(SEARCHERS)}, p, rl or q."
            )
        if "p" in name:
            policy = self.sl if settings.priors == "sl" else self.rl
            priors = GoPriors(policy, settings.prior_temperature)
        else:
            priors = GoPriors(self.rollout.tree_logits)
        evaluator = Evaluator[Game](
            priors,
            values=self.value if "v" in name else None,
            rollouts=self.rollout.outcomes if "r" in name else None,
        )
        return SearchPlayer(evaluator, settings)
