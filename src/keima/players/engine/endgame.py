"""Dead stones, seki and the score, estimated from the mean ownership over many rollouts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keima._native.engine import rollout_ownership
from keima.go import BLACK, EMPTY, WHITE
from keima.go.match_state import MatchState, opponent
from keima.go.scoring import FinalBoard, Mask, around, regions, spread
from keima.networks.rollout import RolloutPolicy

_SETTLED = 0.6
"""The absolute mean ownership from which a point counts as settled.

On a scale from -1 to 1, 0.6 means that one side owns the point in four rollouts out of five.
"""


@dataclass(frozen=True)
class ScoreEstimate:
    """A Go position with its estimated dead stones, ownership and score."""

    state: MatchState
    board: FinalBoard
    ownership: NDArray[np.float32]
    """The mean ownership of each point, as [row, column], from -1 for White to 1 for Black."""
    shared: Mask
    """A mask of the liberties that both sides share in a seki, and that neither can fill."""
    may_have_seki: bool
    """Whether enough rollouts left a point to neither side that more of them might find a seki."""

    @property
    def black_score(self) -> float:
        """Black's lead after komi, if the game ended here."""
        state = self.state
        if state.rules == "tromp-taylor":
            return state.game().black_score()
        lead = self.board.black_lead(state.rules, state.black_played_more)
        if self.is_far_from_over:  # the borders are still open, so use the ownership
            lead = round(float(self.ownership.sum()))
            lead -= state.black_played_more if state.rules == "japanese" else 0
        return lead - state.white_bonus

    @property
    def is_far_from_over(self) -> bool:
        undecided = (self._open | self._unsettled) & ~self._beside_stones
        return bool(undecided.sum() > self.state.size)

    def wins(self, colour: int) -> bool:
        return self.black_score * (1 if colour == BLACK else -1) > 0

    @property
    def is_disputed(self) -> bool:
        """Whether the life or death of several stones is still unsettled."""
        return bool((self._unsettled & (self.board.stones != EMPTY)).sum() > self.state.size / 4)

    @property
    def unenclosed(self) -> Mask:
        """A mask of the points that count for nobody only because a border is still open.

        In each such region, one side would own at least two points if the game went on.
        """
        found = np.zeros_like(self.shared)
        for region in regions(self._open):
            if (region & ~self._unsettled).sum() > 1 or (region & ~self._beside_stones).sum() > 1:
                found |= region
        return found

    def work_left(self, colour: int, capture_dead: bool) -> Mask:
        """Return a mask of the empty points where a move might still change the score."""
        work = self._open | around(self._unsettled & ~self._open)
        if capture_dead:
            work |= around(self.board.dead & (self.board.stones == opponent(colour)))
        mask: Mask = work & (self.board.stones == EMPTY) & ~self.shared
        return mask

    @property
    def _beside_stones(self) -> Mask:
        return around(self.board.stones != EMPTY)

    @property
    def _open(self) -> Mask:
        return self.board.neutral & ~self.shared

    @property
    def _unsettled(self) -> Mask:
        return (abs(self.ownership) < _SETTLED) & ~self.shared


def estimate_score(
    state: MatchState, policy: RolloutPolicy | None, rollouts: int = 400
) -> ScoreEstimate:
    """Estimate the dead stones and the score by playing rollouts from the position.

    If `policy` is None, the rollouts choose their moves uniformly at random.
    """
    game, policy = state.game(), policy or RolloutPolicy.uniform()
    stones = game.stones()
    owners = rollout_ownership(policy.native, game, rollouts, seed=0, alternate=True)
    lead, neutral = (a.mean(0, np.float32).reshape(stones.shape) for a in (owners, owners == 0))
    dead = np.zeros(stones.shape, bool)
    for colour, sign in ((BLACK, 1), (WHITE, -1)):
        own = stones == colour
        for chain in regions(spread(own & (lead * sign < 0), own)):
            dead |= chain & (lead[chain].mean() * sign < 0)
    shared = (neutral > 0.5) & (stones == EMPTY)
    may_have_seki = bool((neutral[stones == EMPTY] > 0.1).any())
    return ScoreEstimate(state, FinalBoard.of(stones, dead, shared), lead, shared, may_have_seki)
