"""A game review: the engine's analysis of each move."""

from dataclasses import dataclass

from keima.base.progress import progress
from keima.engine.go_bot import GoBot
from keima.go import BLACK, Game
from keima.go.match_state import MatchState
from keima.search.interface import MoveInfo


@dataclass(frozen=True)
class Step:
    game: Game
    """Before the move."""
    played: int
    candidates: list[MoveInfo]
    black_before: float
    black_after: float
    """Black's chance of winning."""

    @property
    def loss(self) -> float:
        """Of the mover's chance. A move that the engine would have played itself loses none."""
        if self.played == self.candidates[0].action:
            return 0
        return (self.black_before - self.black_after) * (1 if self.game.to_move == BLACK else -1)


def review_game(engine: GoBot, state: MatchState) -> list[Step]:
    views, chances = [], []
    with progress("reviewing", len(state.moves) + 1) as advance:
        for turn in range(len(state.moves) + 1):
            before = state.until(turn)
            views.append(engine.analyse(before, before.to_move))
            best = views[-1][0]
            value = best.value if best.visits else engine.session.value
            chances.append((1 + value * (1 if before.to_move == BLACK else -1)) / 2)
            advance(1)
    return [
        Step(state.until(turn).game(), action, views[turn], chances[turn], chances[turn + 1])
        for turn, (_, action) in enumerate(state.moves)
    ]
