"""Time control: each side's clock, how to spend it, and the other limits on a move."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from keima.go import EMPTY, Game

# What a move costs beyond its search: the network's lag, and the work round the search.
_LAG = 0.12
_PERIOD_MARGIN = 0.4
_GUI_LAG, _MOVES_TO_GO = 0.05, 30  # in chess and shogi


@dataclass
class Clock:
    """Main time, and then periods: `stones` moves in each, or Japanese byo-yomi's one."""

    main: float
    period: float = 0
    stones: int = 1
    periods: int = 0
    """Of Japanese byo-yomi, whose reports count periods and not stones. Otherwise 0."""
    late: float = 0
    """How long it has been running before the engine could begin this move."""
    increment: float = 0
    moves_to_go: int | None = None
    """These two are for chess and shogi."""

    def __post_init__(self) -> None:
        self._period_left, self._stones_left = self.period, self.stones

    def report(self, seconds: float, stones: int) -> None:
        """What the controller says is left. With no stones, it is main time."""
        self.main = 0 if stones else seconds
        if stones and not self.periods:
            self._period_left, self._stones_left = seconds, stones

    def spend(self, seconds: float) -> None:
        """For a controller that never reports."""
        self.main -= seconds + _LAG / 2
        if self.main < 0 and self.period and not self.periods:
            self._period_left += self.main
            self._stones_left -= 1
            if not self._stones_left:
                self._period_left, self._stones_left = self.period, self.stones
        self.main = max(self.main, 0)

    def allot(self, game: Game) -> tuple[float, float]:
        """For Go: the seconds to aim at, and the most to take if the search is undecided."""
        empty = int((game.stones() == EMPTY).sum())
        # An opponent may play on until the board is full, and then inside what was captured.
        reserve = 0 if self.period else _LAG * (empty * 0.75 + game.size**2 * 0.4)
        share = max(self.main - reserve, self.main / 4) / max(empty * 0.4, 15)
        is_middle_game = 0.1 < game.turn / game.size**2 < 0.55
        share *= 1.5 if is_middle_game else 0.7
        overtime = max((self._period_left - _PERIOD_MARGIN) / self._stones_left - _LAG, 0)
        return share + overtime - self.late, 2 * share + overtime - self.late

    def allot_evenly(self) -> float:
        """For a game whose board does not tell how long it will last."""
        left = max(self.main, 0)
        share = left / (self.moves_to_go or _MOVES_TO_GO) + self.increment
        return less_lag(min(share, left / 2) + self.period)


def less_lag(seconds: float) -> float:
    return max(seconds - _GUI_LAG, seconds / 2)


@dataclass(frozen=True)
class Limits:
    """What a referee or a GUI asks of one move. The player's own budget holds too."""

    clocks: Mapping[int, Clock] = field(default_factory=dict)
    """By colour."""
    sims: int | None = None
    seconds: float | None = None
    only: tuple[int, ...] = ()
    """If there are any, the actions to choose from. It is not for Go."""
    capture_dead: bool = False
    """In Go, do not pass while dead stones stand."""


NO_LIMITS = Limits()
