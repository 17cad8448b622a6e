"""The count at the end of a game, with the user's corrections to the dead stones."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from keima.frontends.web.games import Line, captures
from keima.go import BLACK, EMPTY, WHITE
from keima.go.match_state import MatchState, opponent
from keima.go.scoring import FinalBoard, handicap_points, regions, result_text
from keima.models.loading import load_rollout
from keima.models.resolve import shipped_models
from keima.players.engine.endgame import estimate_score


class CountRequest(Line):
    toggled: Annotated[list[int], Field(max_length=1000)] = []
    """The points of the stones that the user clicked to correct the estimate of what is dead.

    Each entry switches the whole chain at that point between dead and alive.
    """


def count(request: CountRequest) -> dict[str, Any]:
    """Return the result, how it adds up, and the points that an open border leaves to nobody."""
    state = request.state()
    policy = load_rollout(shipped_models(state.size) / "rollout-policy")
    estimate = estimate_score(state, policy, rollouts=200)
    stones, dead = estimate.board.stones, estimate.board.dead & (state.rules != "tromp-taylor")
    for colour in (BLACK, WHITE):
        for chain in regions(stones == colour):
            if sum(np.isin(request.toggled, np.flatnonzero(chain))) % 2:
                dead = dead ^ chain
    board = FinalBoard.of(stones, dead, estimate.shared)
    owners = np.full(stones.shape, EMPTY)
    for colour in (BLACK, WHITE):
        owners[board.territory(colour, state.rules)] = colour
    lead = board.black_lead(state.rules, state.black_played_more) - state.white_bonus
    return {
        "dead": np.flatnonzero(dead).tolist(),
        "owners": owners.ravel().tolist(),
        "open": np.flatnonzero(estimate.unenclosed & board.neutral).tolist(),
        "rows": _rows(state, board),
        "result": result_text(lead),
    }


def _rows(state: MatchState, board: FinalBoard) -> list[tuple[str, float, float]]:
    """Return the parts of the score under the game's rules, as (name, Black's, White's)."""
    sides, captured = (BLACK, WHITE), captures(state)
    parts: dict[str, list[float]] = {
        "Territory": [int(board.territory(side, state.rules).sum()) for side in sides]
    }
    if state.rules == "japanese":
        dead = {side: int((board.dead & (board.stones == side)).sum()) for side in sides}
        parts["Prisoners"] = [captured[side] + dead[opponent(side)] for side in sides]
    else:
        parts["Stones"] = [int(board.living(side).sum()) for side in sides]
    parts["Komi"] = [0, state.komi]
    if state.handicap:
        parts["Handicap"] = [0, handicap_points(state.rules, state.handicap)]
    parts["Total"] = [sum(column) for column in zip(*parts.values(), strict=True)]
    return [(name, black, white) for name, (black, white) in parts.items()]
