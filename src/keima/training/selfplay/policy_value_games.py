"""Games that the policy-value network's policy plays against itself, with ownership labels.

Archives of human games have only one or two board sizes, and their handicap games are between
unequal players. Self-play games show what handicap stones are worth between equal players, on any
board.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keima.base.seeds import stream
from keima.data.store import StoredGame
from keima.go import WHITE, Game
from keima.go.handicap import fixed_handicap, most_fixed_stones
from keima.go.record import Record
from keima.go.scoring import result_text
from keima.networks.evaluator import Evaluator
from keima.networks.rollout import RolloutPolicy
from keima.players.policy import sample
from keima.training.selfplay.ownership import black_score, final_ownership, labelled
from keima.training.selfplay.settings import PolicyGamesSettings, PolicyValueGamesSettings

_ROLLOUTS = 16
_LONGEST_OPENING, _LONGEST_GAME = 0.5, 1.1  # in moves per point of the board


def play_policy_value_games(
    numbers: range,
    size: int,
    komi: float,
    evaluator: Evaluator[Game],
    rollouts: RolloutPolicy,
    settings: PolicyValueGamesSettings,
    seed: int,
) -> list[StoredGame]:
    """Play the self-play games with these numbers, and label who owns each point at their ends.

    Each game starts with a randomised opening, and only the positions after it are trained on.
    """
    rngs = [stream(seed, "policy-value game", number) for number in numbers]
    played = play_policy_games(size, komi, evaluator, settings, rngs)
    stored = []
    for number, (record, opening) in zip(numbers, played, strict=True):
        owners = final_ownership(record, rollouts, _ROLLOUTS)
        result = result_text(black_score(owners, record))
        unlabelled = StoredGame(
            replace(record, result=result),
            source=f"policy-value-games#{number}",
            split="validation" if number % settings.held_out_every == 1 else "train",
            train_on=tuple(range(opening, len(record.actions))),
        )
        stored.append(labelled(unlabelled, owners))
    return stored


def play_policy_games(
    size: int,
    komi: float,
    evaluator: Evaluator[Game],
    settings: PolicyGamesSettings,
    rngs: Sequence[np.random.Generator],
) -> list[tuple[Record, int]]:
    """Play one self-play game for each generator in `rngs`, by sampling the evaluator's policy.

    Return a pair for each game: its record, and the length of its opening, in which the moves are
    more random. The policy must rule out illegal moves and moves that fill the mover's own eye.
    """
    starts = [_start(size, komi, settings.handicap_share, rng) for rng in rngs]
    openings = [int(_LONGEST_OPENING * size**2 * rng.random() ** 2) for rng in rngs]
    games = [start.replay() for start in starts]
    _play(games, openings, evaluator, settings, rngs)
    return [
        (replace(start, actions=tuple(game.actions)), opening)
        for start, game, opening in zip(starts, games, openings, strict=True)
    ]


def _start(size: int, komi: float, handicap_share: float, rng: np.random.Generator) -> Record:
    even = Record(size, komi, (), black="self-play", white="self-play")
    even = replace(even, black_rank="equal", white_rank="equal")
    if rng.random() >= handicap_share or not (most := min(most_fixed_stones(size), size // 2)):
        return even
    stones = fixed_handicap(size, int(rng.integers(2, most + 1)))
    return replace(even, komi=0.5, black_setup=tuple(stones), first=WHITE)


def _play(
    games: Sequence[Game],
    openings: Sequence[int],
    evaluator: Evaluator[Game],
    settings: PolicyGamesSettings,
    rngs: Sequence[np.random.Generator],
) -> None:
    """Play the games in place, until both sides pass or the move limit is reached.

    `openings[i]` is the number of moves at the start of game i that are played more randomly. As in
    human games, dead stones stay on the board. Rollouts remove them afterwards.
    """
    running = list(range(len(games)))
    for turn in range(int(_LONGEST_GAME * games[0].size ** 2)):
        if not (running := [n for n in running if not games[n].is_over]):
            break
        batch, own = [games[n] for n in running], [rngs[n] for n in running]
        is_opening = np.array([turn < openings[n] for n in running])
        is_random = is_opening & (np.array([rng.random() for rng in own]) < settings.random_share)
        logits = evaluator(batch).policy
        logits[is_random[:, None] & (logits > -np.inf)] = 0
        logits[~is_opening] /= settings.temperature
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        for game, action in zip(batch, sample(odds, own).tolist(), strict=True):
            game.play(action)
