"""Loading a model, and making predictions with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keima.base.errors import BoardSizeError, KeimaError
from keima.base.plugins import allow_plugin
from keima.base.settings import Resources
from keima.games import find_game
from keima.go import BLACK, WHITE, Game
from keima.models.loading import Placement, load_evaluator, load_rollout
from keima.models.resolve import ONE_NETWORK, resolve
from keima.networks.evaluator import Evaluator, Floats
from keima.networks.inference import averaged
from keima.networks.model_files import check_model, describe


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
    """The expected outcome of each game, from -1 for a loss to 1 for a win."""
    score: Floats | None = None
    """The expected lead in points after komi, as [game]."""
    ownership: Floats | None = None
    """The expected ownership of each point, as [game, point], from -1 to 1."""


class Model:
    """One loaded model, which makes predictions without any search."""

    def __init__(self, folder: Path, size: int | None = None, symmetries: int = 1) -> None:
        """Load the model in `folder`. If `size` is given, it must suit a Go board of that size.

        A network's outputs are averaged over `symmetries` of the board's 8 rotations and
        reflections. With 1, it sees the board only as it is.
        """
        self.folder, self.description = folder, check_model(folder, describe(folder).kind, size)
        self.evaluator: Evaluator[Any]
        if self.description.kind == "rollout":
            self.evaluator = load_rollout(folder).policy
        else:
            placement = Placement(threads=Resources().core_count(), is_exact=True)
            self.evaluator = averaged(load_evaluator(folder, placement, symmetries))

    def predict(self, games: Sequence[Any]) -> Prediction:
        """Return the predictions for the games, which must all have the same board size."""
        described, game = self.description, find_game(self.description.game)
        if not games:
            raise KeimaError("There is nothing to predict. Give at least one game.")
        if (size := game.size or games[0].size) != described.size and not described.fits_any_board:
            raise BoardSizeError(
                f"A model for {described.size}x{described.size} cannot read {size}x{size}."
            )
        if described.knows_only_even_games:
            _check_even_games(games, described.komi)
        output = self.evaluator(games)
        found: dict[str, Any] = {n: getattr(output, n) for n in described.outputs if n != "move"}
        if "policy" in found:
            legal = game.legal_mask(games, size)
            if not legal.any(axis=1).all():
                raise KeimaError("A game is over and has no legal move. Leave it out.")
            logits = np.full(legal.shape, -1e20, np.float32)  # pass, for a policy that lacks it
            logits[:, : output.policy.shape[1]] = output.policy
            logits = np.where(legal, logits, -np.inf)
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            found["policy"] = odds / odds.sum(axis=1, keepdims=True)
            found["move"] = list(map(game.notation, games, found["policy"].argmax(1).tolist()))
        return Prediction(**found)


def load_model(source: str | Path, plugins: Sequence[str] = ()) -> Model:
    """Load a model from a folder or an MLflow URI, or one of those that come with Keima.

    The latter have names such as `shipped` and `shipped/9x9/value`. `plugins` lists the user's own
    code that the model is allowed to import, each as `module:name`.
    """
    for name in plugins:
        allow_plugin(name)
    return Model(resolve(source, ONE_NETWORK).folder)


def _check_even_games(games: Sequence[Game], komi: float | None) -> None:
    """Raise KeimaError if a game has a handicap, or a komi other than `komi`.

    This is for networks whose value was learnt only from even games at that komi.
    """
    for game in games:
        setup = game.setup()
        has_handicap = (setup == BLACK).sum() > 1 and not (setup == WHITE).any()
        if has_handicap or komi not in (None, game.komi):
            found = "a handicap" if has_handicap else f"komi {game.komi:g}"
            raise KeimaError(
                f"This network knows only even games at komi {komi}, and a game has {found}. "
                "Use a policy-value network, such as `shipped`."
            )
