"""Metrics of how well a model predicts the moves and outcomes of games.

`move_scores` and `value_scores` return one number for each position, so that the results of several
training processes can be pooled exactly.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, logsumexp, softmax

from keima.data.samples import Sample
from keima.go import BLACK, Game, legal_moves
from keima.networks.evaluator import Evaluator, NetOutput, Seeds

Scores = dict[str, NDArray[np.float64]]

_MIDDLE_GAME = (0.25, 0.6)  # the range of moves played, as shares of the board's points
_RULED_OUT = 16.0  # the cross-entropy of a move that a policy gives no chance at all


def move_scores(policy: Evaluator[Game], samples: Iterable[Sample]) -> Scores:
    """Measure how well the policy predicts the move that was played in each position.

    The result has three arrays, each with an entry for every position. `top1` is 1 if the played
    move is the policy's best legal move, and `top5` is 1 if it is among the best five.
    `cross_entropy` is -ln of the played move's probability among the legal moves.
    """
    ranks, losses = [np.empty(0)], [np.empty(0)]
    for sample in samples:
        rows = np.arange(len(sample.moves))
        allowed = legal_moves(sample.games)
        allowed[rows, sample.moves] = True  # the game's own rules may have allowed a repetition
        logits = np.where(allowed, policy(sample.games).policy[:, : allowed.shape[1]], -np.inf)
        played = logits[rows, sample.moves][:, None]
        # Among equal logits the first ranks highest, as in argmax, so a tie is not always a hit.
        earlier = np.arange(logits.shape[1]) < sample.moves[:, None]
        ahead = ((logits > played) | ((logits == played) & earlier)).sum(axis=1)
        ranks.append(np.where(np.isfinite(played[:, 0]), ahead, np.inf))
        with np.errstate(invalid="ignore"):
            losses.append(np.fmin(logsumexp(logits, axis=1) - played[:, 0], _RULED_OUT))
    rank = np.concatenate(ranks)
    hits = {"top1": (rank < 1).astype(float), "top5": (rank < 5).astype(float)}
    return hits | {"cross_entropy": np.concatenate(losses)}


def entropies(logits: NDArray[Any]) -> NDArray[np.float64]:
    """Return the entropy of each row's softmax, in nats."""
    return np.asarray(entr(softmax(np.maximum(logits, -1e30), axis=1)).sum(axis=1), float)


def value_scores(value: Evaluator[Game], samples: Iterable[Sample]) -> Scores:
    """Measure how well a value network predicts the game's outcome from each position.

    The result has four arrays, each with an entry for every position. `mse` is (outcome - value)²,
    from 0 to 4. The others are the `outcome`, `black_to_move`, and `filled`, which is the number of
    moves played divided by the number of points on the board.
    """
    rows = [np.empty((4, 0))]
    for sample in samples:
        errors = (sample.outcomes - value(sample.games).value) ** 2
        black_to_move = [game.to_move == BLACK for game in sample.games]
        filled = [game.turn / game.size**2 for game in sample.games]
        rows.append(np.array([errors, sample.outcomes, black_to_move, filled], float))
    names = ("mse", "outcome", "black_to_move", "filled")
    return dict(zip(names, np.concatenate(rows, axis=1), strict=True))


def summarise_moves(scores: Mapping[str, NDArray[np.float64]]) -> dict[str, float]:
    return {name: float(hits.mean()) for name, hits in scores.items()}


def summarise_values(scores: Mapping[str, NDArray[np.float64]]) -> dict[str, float]:
    """Return the mean squared error of a value, over all positions and over the middle game.

    `scores` is the result of `value_scores`. Each error comes with a baseline, `constant_mse`: the
    error of the best constant prediction. That constant is fitted to these same positions,
    separately for each colour, so that knowing which colour wins more often is not mistaken for
    skill.
    """
    low, high = _MIDDLE_GAME
    middle = (scores["filled"] >= low) & (scores["filled"] <= high)
    summary = {}
    for prefix, chosen in (("", np.ones_like(middle)), ("midgame_", middle)):
        if chosen.any():
            sides = [scores["outcome"][chosen & (scores["black_to_move"] == b)] for b in (0, 1)]
            spread = sum(side.var() * len(side) for side in sides if len(side))
            summary[f"{prefix}mse"] = float(scores["mse"][chosen].mean())
            summary[f"{prefix}constant_mse"] = float(spread / chosen.sum())
    return summary


def outcome_scores(network: Evaluator[Game], samples: Iterable[Sample]) -> Scores:
    """Score a network's prediction of the end of the game in each position.

    `winner` is 1 if it names the winner, and `score_error` is its error in points. Both are NaN if
    the game has a handicap, or if its result is unknown. `score_error` is NaN for a resigned game
    too, since rollouts from its last position miss the score by tens of points. Of the
    `owned_points` that end with a clear owner, it predicts that owner for `owners_named`.
    """
    rows = [np.empty((4, 0))]
    for sample in samples:
        assert sample.owners is not None
        assert sample.komis is not None
        assert sample.counted_scores is not None
        output = network(sample.games)
        is_even = abs(sample.komis) == np.abs([game.komi for game in sample.games], dtype="f4")
        is_decided = is_even & (abs(sample.outcomes) > 0)
        winner = np.where(is_decided, output.value * sample.outcomes > 0, np.nan)
        owners = np.where(is_even[:, None], sample.owners, np.nan)
        error = np.where(is_even, abs(output.score - sample.counted_scores), np.nan)
        is_owned = abs(owners) > 0.5
        is_named = is_owned & (output.ownership * owners > 0)
        rows.append(np.array([winner, error, is_owned.sum(axis=1), is_named.sum(axis=1)], float))
    names = ("winner", "score_error", "owned_points", "owners_named")
    return dict(zip(names, np.concatenate(rows, axis=1), strict=True))


def move_and_outcome_scores(
    network: Evaluator[Game], samples: Iterable[Sample]
) -> tuple[Scores, Scores]:
    """Return both `move_scores` and `outcome_scores`, from one evaluation of each position."""

    def both(sample: Sample) -> tuple[Scores, Scores]:
        output = network(sample.games)

        def evaluated(states: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
            return output

        return move_scores(evaluated, [sample]), outcome_scores(evaluated, [sample])

    def joined(parts: Sequence[Scores]) -> Scores:
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    moves, outcomes = zip(*map(both, samples), strict=True)
    return joined(moves), joined(outcomes)


def summarise_outcomes(scores: Scores) -> dict[str, float]:
    """Summarise how well a network predicts the results of games, given its `outcome_scores`.

    In the result, `winner` is the share of positions in which the network predicts the winner.
    `score_error` is the mean error of its predicted score in counted games, in points. `ownership`
    is the share of points whose final owner it predicts, among those that have a clear owner.
    """
    known = {name: scores[name][~np.isnan(scores[name])] for name in ("winner", "score_error")}
    summary = {name: float(each.mean()) for name, each in known.items() if len(each)}
    if owned := scores["owned_points"].sum():
        summary["ownership"] = float(scores["owners_named"].sum() / owned)
    return summary
