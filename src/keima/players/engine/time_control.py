"""Time control: each side's clock, how to spend it, and the other limits on a move."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from keima.go import EMPTY, Game

# The seconds that a move costs beyond its search: connection lag, and the work before and after.
_LAG = 0.12
_PERIOD_MARGIN = 0.4
_GUI_LAG, _MOVES_TO_GO = 0.05, 30  # in chess and shogi


@dataclass
class Clock:
    """One side's clock, in seconds: main time, followed by overtime periods.

    An overtime period lasts `period` seconds, in which the side must play `stones` moves. In
    Japanese byo-yomi, `stones` is 1.
    """

    main: float
    period: float = 0
    stones: int = 1
    periods: int = 0
    """The number of Japanese byo-yomi periods, or 0 under any other time control.

    Under byo-yomi, the program that runs the game reports the number of periods that are left,
    where it would otherwise report the number of moves left in the period.
    """
    late: float = 0
    """The seconds that the clock had already run when the engine began this move."""
    increment: float = 0
    """The seconds that are added after each move, in chess and shogi."""
    moves_to_go: int | None = None
    """The number of moves until the next time control, in chess and shogi."""

    def __post_init__(self) -> None:
        self._period_left, self._stones_left = self.period, self.stones

    def report(self, seconds: float, stones: int) -> None:
        """Update the clock from a report of the time left, such as GTP's `time_left` command.

        If `stones` is 0, `seconds` is the main time that is left. Otherwise the side is in
        overtime, and has `seconds` for its next `stones` moves. Under byo-yomi, `stones` counts
        periods instead, and `seconds` is what is left of the current one.
        """
        self.main = 0 if stones else seconds
        if stones and self.periods:
            self._period_left = min(seconds, self.period)
        elif stones:
            self._period_left, self._stones_left = seconds, stones

    def spend(self, seconds: float) -> None:
        """Deduct the seconds that a move took, in case no GUI or server reports the time left."""
        self.main -= seconds + _LAG / 2
        if self.periods:
            self._period_left = self.period
        elif self.main < 0 and self.period:
            self._period_left += self.main
            self._stones_left -= 1
            if not self._stones_left:
                self._period_left, self._stones_left = self.period, self.stones
        self.main = max(self.main, 0)

    def allot(self, game: Game) -> tuple[float, float]:
        """Return how many seconds to think about a Go move, as (target, maximum).

        The search goes on past the target only if the best move is still unclear.
        """
        empty = int((game.stones() == EMPTY).sum())
        # An opponent may play on until the board is full, and then inside what was captured.
        reserve = 0 if self.period else _LAG * (empty * 0.75 + game.size**2 * 0.4)
        share = max(self.main - reserve, self.main / 4) / max(empty * 0.4, 15)
        is_middle_game = 0.1 < game.turn / game.size**2 < 0.55
        share *= 1.5 if is_middle_game else 0.7
        overtime = max((self._period_left - _PERIOD_MARGIN) / self._stones_left - _LAG, 0)
        return share + overtime - self.late, 2 * share + overtime - self.late

    def allot_evenly(self) -> float:
        """Return the seconds for a move, by dividing the time evenly among the moves to go.

        This is for games in which, unlike in Go, the board does not show how many moves remain.
        """
        left = max(self.main, 0)
        share = left / (self.moves_to_go or _MOVES_TO_GO) + self.increment
        return less_lag(min(share, left / 2) + self.period)


def less_lag(seconds: float) -> float:
    """Subtract a GUI's lag from a time limit, but keep at least half of the limit."""
    return max(seconds - _GUI_LAG, seconds / 2)


@dataclass(frozen=True)
class Limits:
    """The limits that a referee or GUI sets on one move.

    They apply in addition to the player's own `sims` and `seconds` settings.
    """

    clocks: Mapping[int, Clock] = field(default_factory=dict)
    """The clock of each colour."""
    sims: int | None = None
    seconds: float | None = None
    only: tuple[int, ...] = ()
    """The actions to choose from, or empty to allow all. Go bots ignore it."""
    capture_dead: bool = False
    """Whether a Go bot must capture all dead stones before it passes."""


NO_LIMITS = Limits()
