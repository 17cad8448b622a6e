"""A Zero network of chess or shogi, as a search asks it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keima.games.chess_shogi import KINDS, Position
from keima.games.chess_shogi.planes import encode, history_of
from keima.games.chess_shogi.position import legal_places
from keima.networks.hardware import Hardware
from keima.networks.zero import ZeroBackend, ZeroNetwork


class PieceJudge(ZeroBackend):
    def __init__(self, network: ZeroNetwork, hardware: Hardware) -> None:
        super().__init__(network, hardware)
        self._kind = KINDS[network.description.game]
        self._history = history_of(self._kind, network.architecture.planes)

    def __call__(
        self, positions: Sequence[Position], seeds: NDArray[np.uint64]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        frames = [position.frames(self._history) for position in positions]
        logits, values = self.read(encode(self._kind, frames))
        legal = np.full_like(logits, -np.inf)
        places = legal_places(positions)
        legal[places] = logits[places]
        return legal, values
