"""A game that is small enough to solve."""

from dataclasses import dataclass

LINES = ["012", "345", "678", "036", "147", "258", "048", "246"]


@dataclass(frozen=True)
class TicTacToe:
    moves: str = ""

    @property
    def is_over(self):
        return len(self.moves) == 9 or self.outcome() != 0

    def outcome(self):
        return -any(set(line) <= set(self.moves[::-2]) for line in LINES)

    def after(self, actions):
        return TicTacToe(self.moves + "".join(map(str, actions)))

    def free(self):
        return [cell for cell in range(9) if str(cell) not in self.moves]

    def minimax(self):
        return (
            self.outcome() if self.is_over else -min(self.after([c]).minimax() for c in self.free())
        )
