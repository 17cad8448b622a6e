"""Loading a model, and making predictions with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from keima.base.errors import BoardSizeError, KeimaError
from keima.base.plugins import allow_plugin
from keima.base.settings import Resources
from keima.games import find_game
from keima.models.model_paths import SHIPPED, shipped_model
from keima.networks.evaluator import Evaluator, Floats
from keima.networks.inference import averaged
from keima.networks.model_files import MLFLOW_SCHEMES, describe
from keima.networks.rollout import RolloutPolicy

if TYPE_CHECKING:
    from keima.networks.networks import Network


@dataclass(frozen=True)
class Prediction:
    """A model's predictions for a batch of games, from the view of the side to move in each.

    A field that the model does not predict is None.
    """

    move: list[str] | None = None
    """The most likely move in each game, in the game's own notation."""
    policy: Floats | None = None
    """The move probabilities, as [game, action]. They are 0 for illegal actions."""
    value: Floats | None = None
    """The expected outcome, as [game], from -1 to 1."""
    score: Floats | None = None
    """The expected lead in points after komi, as [game]."""
    ownership: Floats | None = None
    """The expected ownership of each point, as [game, point], from -1 to 1."""


class Model:
    def __init__(self, folder: Path, size: int | None = None) -> None:
        """Load the model in `folder`. If `size` is given, it must suit a Go board of that size."""
        self.folder, self.description = folder, describe(folder)
        is_rollout = self.description.kind == "rollout"
        self.contents = RolloutPolicy.load(folder, size) if is_rollout else self._network(size)

    def evaluator(self, symmetries: int = 1) -> Evaluator[Any]:
        """Return an Evaluator. A network's averages over the first `symmetries` symmetries."""
        if isinstance(self.contents, RolloutPolicy):
            return self.contents.policy

        from keima.networks.hardware import Hardware
        from keima.networks.torch_backend import network_evaluator

        return averaged(network_evaluator(self.contents, Hardware.choose(Resources()), symmetries))

    def predict(self, games: Sequence[Any]) -> Prediction:
        """Return the predictions for the games, which must all have the same board size."""
        described, game = self.description, find_game(self.description.game)
        if not games:
            raise KeimaError("There is nothing to predict. Give at least one game.")
        if (size := game.size or games[0].size) != described.size and not described.fits_any_board:
            raise BoardSizeError(
                f"A model for {described.size}x{described.size} cannot read {size}x{size}."
            )
        output = self._evaluator(games)
        found: dict[str, Any] = {n: getattr(output, n) for n in described.outputs if n != "move"}
        if "policy" in found:
            legal = game.legal_mask(games, size)
            logits = np.full(legal.shape, -1e20, np.float32)  # pass, for a policy that lacks it
            logits[:, : output.policy.shape[1]] = output.policy
            logits = np.where(legal, logits, -np.inf)
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            found["policy"] = odds / odds.sum(axis=1, keepdims=True)
            found["move"] = list(map(game.notation, games, found["policy"].argmax(1).tolist()))
        return Prediction(**found)

    @cached_property
    def _evaluator(self) -> Evaluator[Any]:
        return self.evaluator()

    def _network(self, size: int | None) -> "Network":
        from keima.networks.networks import PolicyNetwork, ValueNetwork  # torch is slow to import
        from keima.networks.zero import ZeroNetwork

        kinds: dict[str, Any] = {
            "policy": PolicyNetwork,
            "value": ValueNetwork,
            "zero": ZeroNetwork,
        }
        network: Network = kinds[self.description.kind].load(self.folder, size)
        return network


def load_model(source: str | Path, plugins: Sequence[str] = ()) -> Model:
    """Load a model from a folder, an MLflow URI, or a name like `shipped` or `shipped/9x9/value`.

    `plugins` lists the plug-ins that the model is allowed to import, each as `module:name`.
    """
    for name in plugins:
        allow_plugin(name)
    return Model(find_model(source))


def find_model(source: str | Path) -> Path:
    if str(source).startswith(MLFLOW_SCHEMES):
        from keima.models.registry.downloads import cached_model  # MLflow is slow to import

        return cached_model(str(source))
    if isinstance(source, str) and source.partition("/")[0] == SHIPPED:
        return shipped_model(source.partition("/")[2])
    path = Path(source).expanduser()
    return path.parent if path.is_file() and path.stem == "model" else path
