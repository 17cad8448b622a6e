"""Evaluating positions with a network: encoding them, running it, and ruling out illegal moves."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from keima.base.errors import BoardSizeError, KeimaError
from keima.games import find_game
from keima.games.go import GO
from keima.go import BLACK, Game, losing_ladder_moves, sensible_moves
from keima.networks.encoders import encoder_of
from keima.networks.evaluator import Backend, Evaluator, NetOutput, Seeds
from keima.networks.model_files import Description

_LOGISTIC_DEVIATION = np.float32(np.pi / np.sqrt(3))


class NetworkEvaluator:
    """A callable that encodes a batch of states and runs a network on them.

    Each board is first rotated or reflected in one of `symmetries` ways, chosen by its seed.

    If the network has both a policy and a value, illegal moves get a logit of -inf. If `fill_eyes`
    is false, so do moves that fill the player's own eyes. A network that plays on any board size
    then also avoids continuing a lost ladder, because a ladder is longer than a search is deep.
    """

    observers: ClassVar[list[Callable[[Description, int, float], None]]] = []
    """Callbacks that are called after every batch of any network, to measure inference speed.

    Each gets the network's description, the number of positions, and the seconds that they took.
    """

    def __init__(
        self,
        description: Description,
        backend: Backend,
        symmetries: int = 1,
        fill_eyes: bool = True,
    ) -> None:
        self.description, self.backend, self.symmetries = description, backend, symmetries
        self._encoder = encoder_of(description)
        self._game = find_game(self.description.game)
        self._mask = self._game.legal_mask
        if self._game is GO and not fill_eyes:
            moves = _sound_moves if self.description.fits_any_board else sensible_moves
            self._mask = partial(GO.legal_mask, moves=moves)

    def __call__(self, states: Sequence[Any], seeds: Seeds | None = None) -> NetOutput:
        size, own = self._game.size or states[0].size, self.description.size
        if size != own and not self.description.fits_any_board:
            raise BoardSizeError(f"a network for {own}x{own} cannot read a board of {size}")
        symmetries = np.zeros(len(states), np.uint8)
        if seeds is not None:
            symmetries = (seeds % self.symmetries).astype(np.uint8)
        planes, started = self._encoder(states, symmetries), time.perf_counter()
        outputs = self.backend(planes)
        check_finite(outputs)
        for observer in self.observers:
            observer(self.description, len(states), time.perf_counter() - started)
        if symmetries.any():
            images = self._game.action_images(size)[symmetries]
            for name in outputs.keys() & {"policy", "ownership"}:
                columns = images[:, : outputs[name].shape[1]]
                outputs[name] = np.take_along_axis(outputs[name], columns, axis=1)
        if self.description.kind == "zero":
            np.copyto(outputs["policy"], -np.inf, where=~self._mask(states, size))
        if "scale" in outputs:
            komis = [game.komi if game.to_move == BLACK else -game.komi for game in states]
            outputs["score"] = outputs["ownership"].sum(1) - np.array(komis, np.float32)
            outputs["value"] = np.tanh(outputs["score"] / outputs["scale"] / 2)
            outputs["deviation"] = outputs.pop("scale") * _LOGISTIC_DEVIATION
        return NetOutput(**outputs)


def check_finite(outputs: Mapping[str, NDArray[Any]]) -> None:
    if not all(np.isfinite(output).all() for output in outputs.values()):
        raise KeimaError("A network's weights are so large that its outputs overflow. Retrain it.")


def _sound_moves(games: Sequence[Game]) -> NDArray[np.bool_]:
    return sensible_moves(games) & ~losing_ladder_moves(games)


def averaged(evaluator: NetworkEvaluator) -> Evaluator[Any]:
    """Return an Evaluator that averages a network's outputs over rotated and reflected boards.

    It uses `evaluator.symmetries` of them. The policy is averaged as probabilities, not as logits.
    """
    symmetries = evaluator.symmetries

    def mean(states: Sequence[Any], seeds: Seeds | None = None) -> NetOutput:
        each = [evaluator(states, np.full(len(states), n, np.uint64)) for n in range(symmetries)]
        logits = np.stack([output.policy for output in each])
        logits -= np.logaddexp.reduce(logits, -1, keepdims=True)
        others = ("value", "ownership", "score", "deviation")
        means = (np.mean([getattr(output, name) for output in each], axis=0) for name in others)
        return NetOutput(np.logaddexp.reduce(logits), *means)

    return mean if symmetries > 1 else evaluator
