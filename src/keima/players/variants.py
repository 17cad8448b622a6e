"""Loading the 2016 paper's four models, to evaluate positions or to make players from them.

The four are the SL policy, the RL policy, the value network and the rollout policy.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.settings import Resources
from keima.go import Game
from keima.models.loading import Placement, load_evaluator, load_rollout
from keima.networks.evaluator import Floats
from keima.networks.inference import NetworkEvaluator
from keima.networks.model_files import check_model
from keima.networks.rollout import RolloutPolicy
from keima.players.engine.loading import load_go_models
from keima.players.engine.settings import SEARCHERS, EngineSettings
from keima.players.player import Player
from keima.players.policy import PolicyPlayer, after_state_player
from keima.search.settings import SearchSettings


class Models:
    """The 2016 paper's models that a run wrote to its `out` folder, each loaded on first use."""

    def __init__(
        self, out: Path | str, size: int | None = None, resources: Resources | None = None
    ) -> None:
        self._out, self._size, self._resources = Path(out), size, resources or Resources()
        self._evaluators: dict[tuple[str, bool], NetworkEvaluator] = {}

    def sl(self, games: Sequence[Game]) -> Floats:
        """Return the SL policy's logits, as [game, point]."""
        return self.evaluator("sl-policy", exact=True)(games).policy

    def rl(self, games: Sequence[Game]) -> Floats:
        """Return the RL policy's logits, as [game, point]."""
        return self.evaluator("rl-policy", exact=True)(games).policy

    def value(self, games: Sequence[Game]) -> Floats:
        """Return the value network's values, as [game]."""
        return self.evaluator("value", exact=True)(games).value

    def evaluator(self, stage: str, exact: bool = False) -> NetworkEvaluator:
        """Return an evaluator for the network that a stage, such as `sl-policy`, trained.

        Unless `exact` is true, the evaluator may compute in 16-bit integers, which is faster.
        """
        if (stage, exact) not in self._evaluators:
            folder, own = self._out / stage, self._resources
            check_model(folder, "value" if stage == "value" else "policy", self._size)
            placement = Placement(own.device, own.core_count(), own.precision, exact)
            self._evaluators[stage, exact] = load_evaluator(folder, placement)
        return self._evaluators[stage, exact]

    @cached_property
    def rollout(self) -> RolloutPolicy:
        return load_rollout(self._out / "rollout-policy", self._size)

    def player(self, name: str, settings: SearchSettings) -> Player:
        """Return one of the 2016 paper's variants of AlphaGo as a player, by its short name.

        The names `rvp`, `vp`, `rp`, `rv`, `v` and `r` are searches. Their letters say what the
        search uses: `r` for rollouts, `v` for the value network, and `p` for the policy network.
        Without `p`, the pattern-based tree policy gives the priors.

        The other players do not search. `p` and `rl` play the top move of the SL and the RL policy.
        `q` plays the move that leads to the position that the value network rates best.

        No player rotates or reflects a position at random before evaluating it.
        """
        if name == "q":
            return after_state_player(self.evaluator("value"))
        if name in ("p", "rl"):
            return PolicyPlayer(self.evaluator("sl-policy" if name == "p" else "rl-policy"), 0)
        if name not in SEARCHERS:
            names = ", ".join(SEARCHERS)
            raise KeimaError(f"There is no player {name!r}. Use {names}, p, rl or q.")
        check_model(self._out / "rollout-policy", "rollout", self._size)
        keys = {"uses": name, "symmetries": 1, "sims": settings.simulations}
        keys |= {"threads": self._resources.core_count()}
        keys |= {"devices": self._resources.device, "precision": self._resources.precision}
        own = EngineSettings.model_validate(settings.model_dump() | keys)
        return load_go_models(self._out, own).player(own)
