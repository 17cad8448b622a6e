"""The rules of Go and a network's input planes, in plain Python and NumPy.

This code is slow, and short enough to check by eye. Keima's tests check its C++ code against it.
Points are numbered row by row from the top left, and the action after the last point is pass. A
game is a list of boards: the one before the first move, and the one after each move.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

EMPTY, BLACK, WHITE = 0, 1, 2
COLUMNS = "ABCDEFGHJKLMNOPQRST"

_SIDES = ((0, 1), (1, 0), (0, -1), (-1, 0))
_CORNERS = ((1, 1), (1, -1), (-1, 1), (-1, -1))


def from_vertex(vertex: str, size: int) -> int:
    """Return the action number of a move such as D4 or pass. Raise ValueError if off the board."""
    names = [to_vertex(action, size).upper() for action in range(size**2 + 1)]
    if vertex.upper() not in names:
        raise ValueError(f"{vertex!r} is not a point of a {size}x{size} board")
    return names.index(vertex.upper())


def to_vertex(action: int, size: int) -> str:
    row, column = divmod(action, size)
    return "pass" if row == size else f"{COLUMNS[column]}{size - row}"


@cache
def around(point: int, size: int, steps: tuple[tuple[int, int], ...] = _SIDES) -> list[int]:
    """Return the points on the board that lie at one of the (row, column) offsets from `point`.

    By default, `steps` gives the four adjacent points.
    """
    row, column = divmod(point, size)
    places = [(row + down, column + right) for down, right in steps]
    return [r * size + c for r, c in places if 0 <= r < size and 0 <= c < size]


@dataclass(frozen=True)
class Board:
    """A position, which knows enough of its past to forbid retaking a ko."""

    size: int
    stones: tuple[int, ...]
    to_move: int = BLACK
    previous: tuple[int, ...] = ()
    """The stones before the last move."""

    @classmethod
    def set_up(
        cls, size: int, black: Collection[int], white: Collection[int], to_move: int
    ) -> "Board":
        """Return a board with stones on the points `black` and `white`."""
        colours = dict.fromkeys(white, WHITE) | dict.fromkeys(black, BLACK)
        return cls(size, tuple(colours.get(point, EMPTY) for point in range(size**2)), to_move)

    def region(self, point: int) -> tuple[set[int], set[int]]:
        """Return two sets: the chain or empty area that `point` is in, and the points beside it."""
        inside, border, waiting = {point}, set(), [point]
        while waiting:
            for near in around(waiting.pop(), self.size):
                if self.stones[near] != self.stones[point]:
                    border.add(near)
                elif near not in inside:
                    inside.add(near)
                    waiting.append(near)
        return inside, border

    def liberties(self, point: int) -> set[int]:
        return {near for near in self.region(point)[1] if self.stones[near] == EMPTY}

    def after(self, action: int) -> "Board | None":
        """Return the board after a move or a pass, or None if the move is illegal.

        A move is illegal if it is on a stone, is suicide, or retakes a ko at once.
        """
        stones, enemy = list(self.stones), 3 - self.to_move
        if action == len(stones):
            return Board(self.size, self.stones, enemy, self.stones)
        if stones[action] != EMPTY:
            return None
        stones[action] = self.to_move
        placed = replace(self, stones=tuple(stones))
        for near in around(action, self.size):
            if stones[near] == enemy and not placed.liberties(near):
                for stone in placed.region(near)[0]:
                    stones[stone] = EMPTY
        board = Board(self.size, tuple(stones), enemy, self.stones)
        return board if board.liberties(action) and board.stones != self.previous else None

    def captured(self) -> int:
        """Return the number of stones that the last move captured."""
        return self.previous.count(self.to_move) - self.stones.count(self.to_move)

    def is_eye(self, point: int) -> bool:
        """Return whether an empty point is an eye of the side to move."""
        corners = around(point, self.size, _CORNERS)
        flaws = sum(self.stones[near] == 3 - self.to_move for near in corners) + (len(corners) < 4)
        return flaws < 2 and all(self.stones[n] == self.to_move for n in around(point, self.size))

    def black_area_lead(self) -> int:
        """Return Black's lead in stones and surrounded points, with every stone taken as alive."""
        lead = 0
        for point, stone in enumerate(self.stones):
            owners = {stone} if stone else {self.stones[near] for near in self.region(point)[1]}
            lead += (owners == {BLACK}) - (owners == {WHITE})
        return lead

    def rescues(self, prey: int) -> set[int]:
        """Return the moves that may save the chain at the point `prey`, which is in atari.

        They are extending on its last liberty, and capturing an adjacent chain that is in atari.
        """
        enemies = [near for near in self.region(prey)[1] if self.stones[near] != EMPTY]
        in_atari = [free for near in enemies if len(free := self.liberties(near)) == 1]
        return self.liberties(prey).union(*in_atari)

    def captures_in_ladder(self, prey: int, move: int) -> bool:
        """Return whether an atari at `move` captures the chain at the point `prey` in a ladder.

        The chain must have two liberties.
        """
        return _Ladder(prey).captures(self, move)

    def escapes_ladder(self, prey: int, move: int) -> bool:
        """Return whether `move` saves the chain at the point `prey` from a ladder.

        The chain must be in atari.
        """
        return _Ladder(prey).escapes(self, move)


@dataclass
class _Ladder:
    """A search of whether the chain at the point `prey` is captured in a ladder.

    The chain escapes if it gains three liberties, or if the attacker would have to take a ko.
    Captures can go round in a cycle, so a search that is too deep or too long counts as an escape.
    """

    MOST_MOVES, MOST_BOARDS = 400, 20_000

    prey: int
    boards: int = 0

    def captures(self, before: Board, move: int, depth: int = 0) -> bool:
        if depth >= self.MOST_MOVES or self.boards >= self.MOST_BOARDS:
            return False
        if (board := before.after(move)) is None:
            return False
        self.boards += 1
        is_lone = len(board.region(move)[0]) == len(board.liberties(move)) == 1
        if is_lone and board.captured() == 1:  # a ko
            return False
        # With any(), the deepest reading would pass Python's recursion limit.
        for reply in board.rescues(self.prey):  # noqa: SIM110
            if self.escapes(board, reply, depth + 1):
                return False
        return True

    def escapes(self, before: Board, move: int, depth: int = 0) -> bool:
        if (board := before.after(move)) is None:
            return False
        self.boards += 1
        if len(free := board.liberties(self.prey)) != 2:
            return len(free) > 2
        for atari in free:  # noqa: SIM110
            if self.captures(board, atari, depth + 1):
                return False
        return True


def replay(start: Board, actions: Sequence[int]) -> list[Board]:
    """Return the boards of a game: `start`, and then the board after each of `actions`.

    Raise ValueError for an illegal move. Superko is not enforced, since games under Japanese rules
    may repeat a position.
    """
    boards = [start]
    for number, action in enumerate(actions, 1):
        if (board := boards[-1].after(action)) is None:
            vertex = to_vertex(action, start.size)
            raise ValueError(
                f"move {number}, {vertex}, is on a stone, is suicide or retakes a ko at once"
            )
        boards.append(board)
    return boards


def game(moves: Sequence[str], size: int, handicap: Sequence[str] = ()) -> list[Board]:
    """Return the boards of a game: the first one, and one after each move, such as D4 or pass.

    `handicap` has the points of Black's handicap stones. If there are any, White moves first.
    """
    black = [from_vertex(vertex, size) for vertex in handicap]
    if size**2 in black:
        raise ValueError("a handicap stone cannot be a pass")
    start = Board.set_up(size, black, (), WHITE if black else BLACK)
    return replay(start, [from_vertex(move, size) for move in moves])


def legal(boards: Sequence[Board], action: int, ko: str = "positional") -> bool:
    """Return whether an action is legal on the last of `boards`, which are the game so far.

    `ko` is the rule on repetition: "simple" ko, or "positional" or "situational" superko.
    """
    board = boards[-1].after(action)
    if board is None or ko == "simple" or action == board.size**2:
        return board is not None
    return not any(
        earlier.stones == board.stones and (ko == "positional" or earlier.to_move == board.to_move)
        for earlier in boards
    )


def recent_boards(boards: Sequence[Board]) -> list[Board]:
    """Return up to eight of a game's last boards, with the latest first.

    A handicap, which is up to nine of Black's stones with White to move, counts as a move. Any
    other first board is repeated to make up the eight, so that its stones do not seem new.
    """
    stones, to_move = boards[0].stones, boards[0].to_move
    is_handicap = to_move == WHITE and WHITE not in stones and stones.count(BLACK) <= 9
    return [*reversed(boards[-8:]), *([] if is_handicap else [boards[0]] * 7)][:8]


def feature_planes(boards: Sequence[Board]) -> NDArray[np.uint8]:
    """Return the 49 planes of AlphaGo (2016) for a game's last board, as [plane, row, column].

    A count takes eight planes and is one-hot. Its first plane stands for the number after "from",
    and its last plane for that number plus seven, or more.

    0-2    the stones of the side to move, those of its opponent, and the empty points
    3      all ones
    4-11   the number of turns since the stone was played, from 1, as `recent_boards` shows it
    12-19  the number of liberties of the stone's chain, from 1
    20-27  the number of stones that a move here would capture, from 0
    28-35  the size of the move's own chain, if the move would leave it in atari, from 1
    36-43  the number of liberties that the move's own chain would have, from 1
    44-45  the moves that capture in a ladder, and those that escape from one
    46     the legal moves that do not fill the player's own eye
    47     all zeros
    48     all ones if Black is to move, and otherwise zeros
    """
    board = boards[-1]
    own, out = board.to_move, np.zeros((49, board.size**2), np.uint8)
    out[3], out[48] = 1, own == BLACK
    recent = recent_boards(boards)

    def count(first_plane: int, point: int, number: int) -> None:
        out[first_plane + min(number, 8) - 1, point] = 1

    for point, stone in enumerate(board.stones):
        out[{own: 0, 3 - own: 1, EMPTY: 2}[stone], point] = 1
        if stone != EMPTY:
            there = [earlier.stones[point] == stone for earlier in recent]
            count(4, point, [*there, False].index(False))
            free = board.liberties(point)
            count(12, point, len(free))
            if point != min(board.region(point)[0]):  # each chain's ladders are read once
                continue
            if stone != own and len(free) == 2:
                out[44, [move for move in free if board.captures_in_ladder(point, move)]] = 1
            if stone == own and len(free) == 1:
                out[45, [m for m in board.rescues(point) if board.escapes_ladder(point, m)]] = 1
        elif played := board.after(point):
            count(20, point, played.captured() + 1)
            if len(played.liberties(point)) == 1:
                count(28, point, len(played.region(point)[0]))
            count(36, point, len(played.liberties(point)))
            out[46, point] = not board.is_eye(point)
    return out.reshape(49, board.size, board.size)


def history_planes(boards: Sequence[Board]) -> NDArray[np.uint8]:
    """Return the 17 planes of AlphaGo Zero for a game's last board, as [plane, row, column].

    The first 16 are eight pairs, one for each of `recent_boards`, or zeros where it has too few. A
    pair has the stones of the side now to move, and then its opponent's. The last plane is all ones
    if Black is to move.
    """
    size, own = boards[-1].size, boards[-1].to_move
    out = np.zeros((17, size**2), np.uint8)
    for age, board in enumerate(recent_boards(boards)):
        stones = np.array(board.stones)
        out[2 * age], out[2 * age + 1] = stones == own, stones == 3 - own
    out[16] = own == BLACK
    return out.reshape(17, size, size)


ENCODERS = {"features": feature_planes, "history": history_planes}
