"""A whole game in one file, small enough to solve: `zero.game=support.tictactoe:GAME`."""

import numpy as np

from keima.games.spec import Encoder, GameSpec
from keima.go import BLACK, WHITE
from keima.go.symmetry import action_images

LINES = [{*map(int, line)} for line in ("012", "345", "678", "036", "147", "258", "048", "246")]


class TicTacToe:
    def __init__(self, actions=()):
        self.actions = tuple(map(int, actions))

    @property
    def to_move(self):
        return (BLACK, WHITE)[len(self.actions) % 2]

    @property
    def is_over(self):
        return len(self.actions) == 9 or self.outcome() != 0

    def outcome(self):
        return -any(line.issubset(self.actions[::-2]) for line in LINES)

    def play(self, action):
        self.actions += (action,)

    def after(self, actions):
        return TicTacToe((*self.actions, *actions))

    def free(self):
        return [cell for cell in range(9) if cell not in self.actions]

    def minimax(self):
        if self.is_over:
            return self.outcome()
        return -min(self.after([cell]).minimax() for cell in self.free())


class Marks(Encoder):
    """The opponent's, the mover's, and a plane of ones."""

    planes = 3

    def encode(self, states):
        planes = np.zeros((len(states), 3, 9), np.uint8)
        for (theirs, own, ones), state in zip(planes, states, strict=True):
            theirs[[*state.actions[::-2]]] = own[[*state.actions[-2::-2]]] = ones[:] = 1
        return planes.reshape(-1, 3, 3, 3)


class Spec(GameSpec):
    name, size = "tic-tac-toe", 3

    def new_state(self, size, komi):
        return TicTacToe()

    def action_count(self, size):
        return 9

    def legal_actions(self, state):
        return state.free()

    def encoder(self, name, planes=None, history=1):
        return Marks()

    def action_images(self, size):
        return action_images(3)[:, :-1]


GAME = Spec()
