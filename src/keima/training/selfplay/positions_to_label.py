"""The positions that a teacher labels: those that its student will meet in play and in reviews.

Archives alone would not do. A search mostly visits positions that no strong player would reach,
and a review compares the moves of one position, so the student supplies those kinds itself.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from keima.go import BLACK, Game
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


def with_komi(game: Game, komi: float) -> Game:
    return replace(Record.of(game), komi=komi, allows_suicide=True).replay()


@dataclass(frozen=True)
class PositionSampler:
    """A sampler that uses the student network to generate positions for the teacher to label.

    The student's policy must rule out the moves that are not sensible.
    """

    student: Evaluator[Game]
    settings: LabelsSettings
    rng: np.random.Generator

    def own_positions(self, count: int, size: int, komi: float) -> list[Game]:
        """Draw positions from games that the student plays against itself."""
        most, positions = self.settings.positions_per_game, list[Game]()
        while (missing := count - len(positions)) > 0:
            rngs = self.rng.spawn(math.ceil(missing / most))
            for record, _ in play_policy_games(size, komi, self.student, self.settings, rngs):
                turns = self.rng.permutation(len(record.actions))[:most]
                positions += [record.replay(turn) for turn in turns.tolist()]
        return positions[:count]

    def with_fair_komi(self, positions: Sequence[Game]) -> list[Game]:
        """Give a share of the positions a komi at which the student finds them nearly even.

        In a decided game the teacher's winning chance says little, and its moves are slack.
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

    def siblings(self, count: int, parents: Sequence[Game]) -> list[Game]:
        """Draw groups of positions, each made by playing different moves in one of `parents`."""
        chosen, children = self._some(parents, math.ceil(count / _SIBLINGS)), []
        for parent, logits in zip(chosen, self._policies(chosen), strict=True):
            drawn = logits / _SIBLING_TEMPERATURE + self.rng.gumbel(size=len(logits))
            actions = [a for a in np.argsort(-drawn)[:_SIBLINGS].tolist() if logits[a] > -np.inf]
            children += [parent.after([action]) for action in actions]
        return [child for child in children if not child.is_over][:count]

    def leaves(self, count: int, roots: Sequence[Game]) -> list[Game]:
        """Search some of `roots` with the student, and sample the leaves that it evaluates."""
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
