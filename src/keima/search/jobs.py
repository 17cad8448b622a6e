"""The jobs of a distributed search, in each of which a worker evaluates a batch of leaves.

A leaf is sent as the moves that lead to it, which the worker replays.
"""

import time
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from keima.go import BLACK, Game
from keima.networks.evaluator import Floats, NetOutput
from keima.search.interface import Evaluators

MOST_CHILDREN = 32
"""The most candidate moves that a worker returns for a leaf, and so the most children it gets.

The limit saves time in the process that holds the tree, which scans and stores every child. The
position where the search began is evaluated in that process, and has no such limit.
"""

Kind = Literal["policy", "value", "rollouts"]


@dataclass(frozen=True, slots=True)
class Root:
    """The current root of a distributed search, in a form that can be sent to a worker."""

    origin: bytes
    """The position where the search began, serialised so that it can be sent to a worker.

    The workers that run on Ray expect a pickle.
    """
    actions: tuple[int, ...]
    """The moves that were played from `origin` to the current root."""
    resumes: bool
    """Whether to forget any passes just before this position, so that one more does not end it."""

    def game(self, origin: Game) -> Game:
        """Return the root position, given the deserialised `origin`."""
        game = origin.after(self.actions, lenient=True, suicide=True)
        if self.resumes:
            game.resume()
        return game


@dataclass(frozen=True, slots=True)
class LeafJob:
    """A batch of leaves for one worker to evaluate."""

    kind: Kind
    """What to compute for each leaf: its `policy`, its `value`, or the result of `rollouts`.

    If one network gives both the policy and the value, a `value` job returns both.
    """
    root: Root
    paths: NDArray[np.int16]
    """The moves from the root to each leaf, concatenated. Each path ends with -1."""
    seed: int


@dataclass(frozen=True, slots=True)
class Answer:
    """A worker's results for a batch of leaves, with a row for each leaf.

    The arrays that the job did not ask for are empty, such as `values` in a job for the policy.
    """

    values: Floats
    scores: Floats
    actions: NDArray[np.int32]
    priors: Floats
    """The prior of each move in `actions`, as [leaf, move], highest first and padded with zeros."""
    seconds: float
    """The time that the worker spent on the job."""


def answer(job: LeafJob, origin: Game, evaluators: Evaluators[Game]) -> Answer:
    """Do a worker's job: replay the moves to each of its leaves, and evaluate those positions.

    `origin` is the position where the search began. A leaf where the game is over gets its true
    outcome.
    """
    started, root = time.perf_counter(), job.root.game(origin)
    paths = np.split(job.paths, np.flatnonzero(job.paths < 0) + 1)[:-1]
    games = [root.after(path[:-1].tolist()) for path in paths]
    goes_on = np.array([not game.is_over for game in games])
    evaluator, output = getattr(evaluators, job.kind), NetOutput()
    if running := [game for game in games if not game.is_over]:
        output = evaluator(running, np.random.PCG64(job.seed).random_raw(len(running)))

    values, scores = np.zeros((2, len(games) * (job.kind != "policy")), np.float32)
    if job.kind != "policy":
        values[goes_on] = output.value
        scores[goes_on] = output.score if output.score.size else 0
        for row in np.flatnonzero(~goes_on):
            sign = (job.kind == "value") * (1 if games[row].to_move == BLACK else -1)
            values[row], scores[row] = games[row].outcome(), games[row].black_score() * sign
    width = min(MOST_CHILDREN, root.pass_action + 1) * bool(output.policy.size)
    actions = np.zeros((len(games), width), np.int32)
    priors = np.zeros(actions.shape, np.float32)
    if width:
        actions[goes_on], priors[goes_on] = _likeliest(output.policy, width)
    return Answer(values, scores, actions, priors, time.perf_counter() - started)


def _likeliest(logits: Floats, count: int) -> tuple[NDArray[np.intp], Floats]:
    """Return the `count` likeliest actions of each row, and their priors scaled to sum to 1.

    Pass is always among them, since a search must be able to end the game.
    """
    odds = np.exp(logits - logits.max(1, keepdims=True))
    odds[:, -1] += np.float32(1e-20)
    stones = np.argpartition(-odds[:, :-1], count - 2, axis=1)[:, : count - 1]
    actions = np.hstack([stones, np.full((len(odds), 1), odds.shape[1] - 1)])
    order = np.argsort(-np.take_along_axis(odds, actions, 1), axis=1, kind="stable")
    actions = np.take_along_axis(actions, order, 1)
    priors = np.take_along_axis(odds, actions, 1)
    return actions, priors / priors.sum(1, keepdims=True)
