"""The jobs of a distributed search: a worker replays a batch of leaves and evaluates them."""

import time
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from keima.go import BLACK, Game
from keima.networks.evaluator import Floats, NetOutput
from keima.search.interface import Evaluators

MOST_CHILDREN = 32
"""The most children of a node that a job expands. The search's first root has no such limit.

The limit saves the master time, which it spends on scanning and storing children.
"""

Kind = Literal["policy", "value", "rollouts"]


@dataclass(frozen=True, slots=True)
class Root:
    """The current root of a distributed search, in a form that can be sent to a worker."""

    origin: bytes
    """The position where the search began, serialised. The Ray workers use pickle."""
    actions: tuple[int, ...]
    """The moves that were played from `origin` to the current root."""
    resumes: bool
    """Whether the root ignores the passes that led to it, so another pass does not end the game."""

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
    """The evaluator to use. With a policy-value network, a `value` job returns priors too."""
    root: Root
    paths: NDArray[np.int16]
    """The moves from the root to each leaf, concatenated. Each path ends with -1."""
    seed: int


@dataclass(frozen=True, slots=True)
class Answer:
    """The results of a job, with a row for each leaf. Arrays that it did not ask for are empty."""

    values: Floats
    scores: Floats
    actions: NDArray[np.int32]
    priors: Floats
    """The prior of each of `actions`, as [leaf, child], highest first and padded with zeros."""
    seconds: float
    """The time that the worker spent on the job."""


def answer(job: LeafJob, origin: Game, evaluators: Evaluators[Game]) -> Answer:
    """Replay and evaluate a job's leaves. A leaf where the game is over gets its true outcome."""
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
