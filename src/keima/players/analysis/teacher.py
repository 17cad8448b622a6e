"""Labelling positions for distillation, with a teacher's policy, ownership, score and value."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from keima.go import Game
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.networks.evaluator import Floats
from keima.players.analysis.positions import Analyser

_POSITIONS_AT_ONCE = 256


@dataclass(frozen=True)
class Label:
    """The training targets that a teacher model gives one position, for the side to move."""

    policy: Floats
    """The probability of each action, with pass last."""
    ownership: Floats
    value: float
    score: float


def label_positions(teacher: Analyser, games: Sequence[Game], simulations: int) -> list[Label]:
    """Return the teacher's policy, value, score and ownership for each position in `games`.

    All the positions must have the same board size.
    """
    states = [MatchState.of(Record.of(game), "tromp-taylor") for game in games]
    labels: dict[int, Label] = {}
    for batch in _batches(states, teacher.predicts_score):
        own_states = [states[number] for number in batch]
        found = _evaluated(teacher, own_states, [games[number] for number in batch])
        if simulations:
            found = _searched(teacher, own_states, found, simulations)
        labels.update(zip(batch, found, strict=True))
    return [labels[number] for number in range(len(games))]


def _batches(states: Sequence[MatchState], takes_any_komi: bool) -> Iterator[list[int]]:
    """Yield batches of indices into `states`, such that each batch can be evaluated in one call.

    Unless `takes_any_komi` is true, the positions of a batch have the same komi and handicap. Those
    decide whether the 2016 paper's value network is used, since it suits only even games at the
    komi that it was trained for.
    """
    groups = defaultdict[object, list[int]](list)
    for number, state in enumerate(states):
        groups[takes_any_komi or (state.komi, state.handicap)].append(number)
    for numbers in groups.values():
        for start in range(0, len(numbers), _POSITIONS_AT_ONCE):
            yield numbers[start : start + _POSITIONS_AT_ONCE]


def _evaluated(teacher: Analyser, states: list[MatchState], games: list[Game]) -> list[Label]:
    output = teacher.evaluate(states[0], games)
    if output.policy.size:
        policies = np.exp(output.policy - np.logaddexp.reduce(output.policy, 1, keepdims=True))
    else:
        policies = np.stack([teacher.policy(*pair, 0) for pair in zip(states, games, strict=True)])
    return list(
        map(Label, policies, output.ownership, output.value.tolist(), output.score.tolist())
    )


def _searched(
    teacher: Analyser, states: list[MatchState], raw: list[Label], simulations: int
) -> list[Label]:
    analyses = [teacher.begin(state, state.to_move, simulations + 1) for state in states]
    while any(analysis.left > 0 for analysis in analyses):
        teacher.advance(analyses)
    labels = []
    for analysis, label in zip(analyses, raw, strict=True):
        found, visits = teacher.result(analysis), np.zeros_like(label.policy)
        for move in found.moves:
            visits[move.action] = move.visits
        policy = visits / visits.sum() if visits.any() else label.policy
        labels.append(replace(label, policy=policy, value=found.value, score=found.score))
    return labels
