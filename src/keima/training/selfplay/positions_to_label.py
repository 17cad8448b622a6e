"""Choosing the positions that a teacher model labels, for a student network to learn from.

They should be like the positions that the student will meet in play and in game reviews, so
archived games alone are not enough. A search mostly visits positions that no strong player would
reach, and a review compares several moves from one position. The student generates both of those
kinds of position itself. Users also set positions up, as for a problem, and the input planes then
show no last move.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from keima.go import BLACK, WHITE, Game
from keima.go.record import Record
from keima.networks.evaluator import Evaluator, NetOutput, Seeds
from keima.networks.search_file import POLICY_VALUE_DEFAULTS
from keima.search.batched import BatchedSearch, run_batched
from keima.search.interface import Evaluators
from keima.search.settings import ZeroSearchSettings
from keima.training.selfplay.policy_value_games import play_policy_games
from keima.training.selfplay.settings import LabelsSettings

LEAVES_PER_SEARCH = 4
_SIBLINGS = 3
_SIBLING_TEMPERATURE = 1.5  # high enough to draw the mistakes that a review has to judge
_KOMI_NOISE = 0.15  # its standard deviation, in points for each line of the board
_LARGEST_KOMI = 0.3  # as a share of the board's points
_MOVES_SINCE_SETUP = (0, 0, 0, 1, 1, 2, 3, 4, 5, 6)  # the planes show only the last seven moves


def with_komi(game: Game, komi: float) -> Game:
    return replace(Record.of(game), komi=komi, allows_suicide=True).replay()


def as_set_up(game: Game, moves: int = 0) -> Game:
    """Return a game's position as one that was set up, and then had only the last `moves` moves."""
    record, turn = Record.of(game), max(game.turn - moves, 0)
    start = replace(record, allows_suicide=True).replay(turn)
    black, white = (np.flatnonzero(start.stones() == colour).tolist() for colour in (BLACK, WHITE))
    setup = Game(game.size, game.komi, black=black, white=white, first=start.to_move)
    return setup.after(record.actions[turn:], lenient=True, suicide=True)


@dataclass(frozen=True)
class PositionSampler:
    """A source of positions for distillation, which the student generates and a teacher labels.

    The student is the network that is to be trained. Its policy must rule out illegal moves and
    moves that fill the mover's own eye.
    """

    student: Evaluator[Game]
    settings: LabelsSettings
    rng: np.random.Generator

    def own_positions(self, count: int, size: int, komi: float) -> list[Game]:
        """Return `count` random positions from the student network's games against itself."""
        most, positions = self.settings.positions_per_game, list[Game]()
        while (missing := count - len(positions)) > 0:
            rngs = self.rng.spawn(math.ceil(missing / most))
            for record, _ in play_policy_games(size, komi, self.student, self.settings, rngs):
                turns = self.rng.permutation(len(record.actions))[:most]
                positions += [record.replay(turn) for turn in turns.tolist()]
        return positions[:count]

    def with_fair_komi(self, positions: Sequence[Game]) -> list[Game]:
        """Return the positions, with the komi of some changed to make the game nearly even.

        The setting `fair_komi_share` says how many, and the student network's predicted score gives
        the new komi. A decided game makes a poor example: the teacher's winning chance then says
        little, and its moves are careless.
        """
        changed = list(positions)
        chosen = np.flatnonzero(self.rng.random(len(changed)) < self.settings.fair_komi_share)
        if not len(chosen):
            return changed
        scores = self.student([changed[number] for number in chosen]).score
        for number, score in zip(chosen, scores.tolist(), strict=True):
            game = changed[number]
            komi = game.komi + (score if game.to_move == BLACK else -score)
            komi += self.rng.normal(0, _KOMI_NOISE * game.size)
            limit = _LARGEST_KOMI * game.size**2
            changed[number] = with_komi(game, round(2 * max(min(komi, limit), -limit)) / 2)
        return changed

    def with_setups(self, positions: Sequence[Game]) -> list[Game]:
        """Return the positions, with some changed to have been set up at most six moves earlier.

        The setting `setup_share` says how many. The stones and the side to move stay the same.
        """
        is_chosen = self.rng.random(len(positions)) < self.settings.setup_share
        return [
            as_set_up(game, int(self.rng.choice(_MOVES_SINCE_SETUP))) if chosen else game
            for game, chosen in zip(positions, is_chosen, strict=True)
        ]

    def siblings(self, count: int, parents: Sequence[Game]) -> list[Game]:
        """Return up to `count` positions that are each one move on from one of `parents`.

        Up to three different moves are sampled from the student network's policy in each parent
        that is used, so that the student learns to compare the moves of one position.
        """
        chosen, children = self._some(parents, math.ceil(count / _SIBLINGS)), []
        for parent, logits in zip(chosen, self._policies(chosen), strict=True):
            drawn = logits / _SIBLING_TEMPERATURE + self.rng.gumbel(size=len(logits))
            actions = [a for a in np.argsort(-drawn)[:_SIBLINGS].tolist() if logits[a] > -np.inf]
            children += [parent.after([action]) for action in actions]
        return [child for child in children if not child.is_over][:count]

    def leaves(self, count: int, roots: Sequence[Game]) -> list[Game]:
        """Search some of `roots` with the student network, and return up to `count` of the leaves.

        The leaves are chosen at random among the positions that the searches evaluated.
        """
        chosen, seen = self._some(roots, math.ceil(count / LEAVES_PER_SEARCH)), list[Game]()

        def evaluate(games: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
            seen.extend(games)
            return self.student(games, seeds)

        content = POLICY_VALUE_DEFAULTS | {"untried_value": "parent", "leaves_per_batch": 1}
        settings, network = ZeroSearchSettings.model_validate(content), Evaluators.of(evaluate)
        searches = (BatchedSearch(root, network, settings, self.rng) for root in chosen)
        run_batched([search.search(self.settings.student_simulations) for search in searches])
        return self._some(seen[len(chosen) :], count)  # the first batch holds the roots

    def _policies(self, games: Sequence[Game]) -> Sequence[np.ndarray]:
        return list(self.student(games).policy) if games else []

    def _some(self, positions: Sequence[Game], most: int) -> list[Game]:
        return [positions[number] for number in self.rng.permutation(len(positions))[:most]]
