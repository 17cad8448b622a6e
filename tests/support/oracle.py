"""The rules and the planes in plain Python: slow, and short enough to check by eye."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

EMPTY, BLACK, WHITE = 0, 1, 2


@cache
def around(point, size, steps=((0, 1), (1, 0), (0, -1), (-1, 0))):
    row, column = divmod(point, size)
    places = [(row + down, column + right) for down, right in steps]
    return [r * size + c for r, c in places if 0 <= r < size and 0 <= c < size]


@dataclass(frozen=True)
class Board:
    size: int
    stones: tuple
    to_move: int = BLACK
    previous: tuple = ()  # the stones before the last move

    def region(self, point):
        """The connected points of one colour, and the points that border them."""
        inside, border, waiting = {point}, set(), [point]
        while waiting:
            for near in around(waiting.pop(), self.size):
                if self.stones[near] != self.stones[point]:
                    border.add(near)
                elif near not in inside:
                    inside.add(near)
                    waiting.append(near)
        return inside, border

    def liberties(self, point):
        return {near for near in self.region(point)[1] if self.stones[near] == EMPTY}

    def after(self, point):
        """None if the point is taken, or the move is suicide or retakes a ko."""
        stones, enemy = list(self.stones), 3 - self.to_move
        if point == len(stones):
            return Board(self.size, self.stones, enemy, self.stones)
        if stones[point] != EMPTY:
            return None
        stones[point] = self.to_move
        placed = replace(self, stones=tuple(stones))
        for near in around(point, self.size):
            if stones[near] == enemy and not placed.liberties(near):
                for stone in placed.region(near)[0]:
                    stones[stone] = EMPTY
        board = Board(self.size, tuple(stones), enemy, self.stones)
        return board if board.liberties(point) and board.stones != self.previous else None

    def captured(self):
        return self.previous.count(self.to_move) - self.stones.count(self.to_move)

    def is_eye(self, point):
        corners = around(point, self.size, ((1, 1), (1, -1), (-1, 1), (-1, -1)))
        flaws = sum(self.stones[near] == 3 - self.to_move for near in corners) + (len(corners) < 4)
        return flaws < 2 and all(self.stones[n] == self.to_move for n in around(point, self.size))

    def black_area_lead(self):
        lead = 0
        for point, stone in enumerate(self.stones):
            owners = {stone} if stone else {self.stones[near] for near in self.region(point)[1]}
            lead += (owners == {BLACK}) - (owners == {WHITE})
        return lead

    def rescues(self, prey):
        enemies = [near for near in self.region(prey)[1] if self.stones[near] != EMPTY]
        in_atari = [free for near in enemies if len(free := self.liberties(near)) == 1]
        return self.liberties(prey).union(*in_atari)

    def captures_in_ladder(self, prey, move):
        board = self.after(move)
        if board is None:
            return False
        is_lone = len(board.region(move)[0]) == len(board.liberties(move)) == 1
        if is_lone and board.captured() == 1:  # a ko
            return False
        return not any(board.escapes_ladder(prey, reply) for reply in board.rescues(prey))

    def escapes_ladder(self, prey, move):
        board = self.after(move)
        if board is None:
            return False
        free = board.liberties(prey)
        if len(free) != 2:
            return len(free) > 2
        return not any(board.captures_in_ladder(prey, atari) for atari in free)


def history(record, moves=None):
    """The board before the first move, and after each."""
    stones = [
        BLACK if point in record.black_setup else WHITE if point in record.white_setup else EMPTY
        for point in range(record.size**2)
    ]
    boards = [Board(record.size, tuple(stones), record.first)]
    for action in record.actions[:moves]:
        boards.append(boards[-1].after(action))
    return boards


def legal(boards, point, ko):
    board = boards[-1].after(point)
    if board is None or ko == "simple":
        return board is not None
    return not any(
        earlier.stones == board.stones and (ko == "positional" or earlier.to_move == board.to_move)
        for earlier in boards
    )


def planes(boards):
    """[plane, row, column] for the last of the boards."""
    board = boards[-1]
    own, out = board.to_move, np.zeros((49, board.size**2), np.uint8)
    out[3], out[48] = 1, own == BLACK

    def count(first_plane, point, number):
        out[first_plane + min(number, 8) - 1, point] = 1

    for point, stone in enumerate(board.stones):
        out[{own: 0, 3 - own: 1, EMPTY: 2}[stone], point] = 1
        if stone != EMPTY:
            there = [earlier.stones[point] == stone for earlier in reversed(boards)]
            count(4, point, [*there, False].index(False))
            free = board.liberties(point)
            count(12, point, len(free))
            if point != min(board.region(point)[0]):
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


def turned(array, symmetry):
    """Of the last two axes."""
    array = array[..., ::-1, :] if symmetry & 1 else array
    array = array[..., ::-1] if symmetry & 2 else array
    return array.swapaxes(-1, -2) if symmetry & 4 else array
