"""The analysis of many positions at once, whose searches share each batch of evaluations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from keima._native.engine import rollout_ownership
from keima.base.errors import KeimaError
from keima.base.progress import note_once
from keima.go import BLACK, MAX_SIZE, Game
from keima.go.match_state import MatchState
from keima.networks.evaluator import Evaluator, Floats, NetOutput
from keima.players.engine.go_bot import GoBot
from keima.players.engine.session import MOST_VISITS
from keima.players.spec import PlayerSpec
from keima.search.batched import BatchedSearch, run_batched
from keima.search.interface import ROOT, MoveInfo
from keima.search.restrictions import Avoid

SCORED_MOVES = 8
"""How many of a position's best moves get a score from rollouts, if no network predicts it."""

_ROLLOUTS = 48
_SCORED_DEPTH = 4
_USUALLY_AT_ONCE = 8  # searches


@dataclass(frozen=True)
class PositionResult:
    """The result of searching one position: its candidate moves, value and score.

    The value and score are for the side to move. They are those of the best move, or the network's
    own if there was no search and `moves` is empty.
    """

    game: Game
    moves: list[MoveInfo]
    """The candidate moves, best first."""
    value: float
    score: float

    @property
    def visits(self) -> int:
        return 1 + sum(move.visits for move in self.moves)

    @property
    def black_sign(self) -> int:
        return 1 if self.game.to_move == BLACK else -1


@dataclass(eq=False)
class Analysis:
    """An unfinished search of one position, which `Analyser.advance` continues."""

    state: MatchState
    search: BatchedSearch[Game]
    visits: int
    """The number of visits at which the search is done. Evaluating the root counts as one."""
    is_restricted: bool = False

    @property
    def left(self) -> int:
        return min(self.visits, MOST_VISITS) - self.search.tree.visits(ROOT)

    @property
    def memory(self) -> int:
        return self.search.tree.memory


class Analyser:
    def __init__(self, bot: GoBot) -> None:
        self.settings, self._session, self._bot = bot.settings, bot.session, bot
        self.predicts_score = bot.session.models.predicts_score
        self.only_komi = bot.session.models.value_komi
        """The komi that the value network was trained for, or None if any komi will do."""

    @classmethod
    def of(cls, spec: PlayerSpec, size: int | None = None) -> "Analyser":
        if spec.settings.cluster:
            spec = replace(spec, settings=spec.settings.model_copy(update={"cluster": None}))
            note_once("Many positions are analysed at once on this machine, without the cluster.")
        searches = not spec.command and spec.budget(False) and not spec.is_plugin
        if not (searches and isinstance(bot := spec.bot(), GoBot)):
            raise KeimaError("Only a player that searches can analyse. Name alphago, zero or uct.")
        if size:
            bot.check_size(size)
        bot.prepare(MatchState(size or MAX_SIZE))  # a missing engine is then refused at once
        spec.announce()
        return cls(bot)

    def search(self, state: MatchState) -> PositionResult:
        """Search one position with the player's budget for one move, and return the result."""
        return self.summarise(state, state.game(), self._bot.analyse(state, state.to_move))

    def begin(
        self, state: MatchState, colour: int, visits: int, avoid: Sequence[Avoid] = ()
    ) -> Analysis:
        return Analysis(state, self._session.batched(state, colour, avoid), visits, bool(avoid))

    def advance(self, analyses: Sequence[Analysis], other_memory: int = 0) -> None:
        """Evaluate one more batch of leaves in each unfinished search.

        All the searches must have the same board size. `other_memory` is the bytes of any other
        trees that count against `memory_mb`. When that limit is near, the searches go on without
        growing their trees. The last quarter of it is kept for small trees, so that a long search
        does not spoil a short one that starts later.
        """
        limit, batch = self.settings.memory_mb << 20, self.settings.leaves_per_batch
        has_room = other_memory + sum(each.memory for each in analyses) < limit * 3 / 4
        small = limit / 4 / max(len(analyses), _USUALLY_AT_ONCE)
        run_batched(
            [
                each.search.step(min(batch, each.left), grows=has_room or each.memory < small)
                for each in analyses
                if each.left > 0
            ]
        )

    def result(self, analysis: Analysis) -> PositionResult:
        search = analysis.search
        moves = search.result().moves(search.tree)
        if analysis.is_restricted:  # the tree's priors are shares of what is allowed
            priors = self.policy(analysis.state, search.root, 0).tolist()
            moves = [replace(move, prior=priors[move.action]) for move in moves]
        return self.summarise(analysis.state, search.root, moves)

    def summarise(self, state: MatchState, game: Game, moves: list[MoveInfo]) -> PositionResult:
        """Return the value and score of a position, given its searched `moves`, best first.

        If no network predicts the score, rollouts estimate the scores of the moves.
        """
        if not moves[0].visits:
            raw = self.evaluate(state, [game])
            return PositionResult(game, moves, float(raw.value[0]), float(raw.score[0]))
        if not self.predicts_score:
            scored = [self._with_score(game, m) for m in moves[:SCORED_MOVES] if m.visits]
            moves = scored + [replace(m, score=scored[-1].score) for m in moves[len(scored) :]]
        return PositionResult(game, moves, moves[0].value, moves[0].score)

    def evaluate(self, state: MatchState, games: Sequence[Game], symmetry: int = 0) -> NetOutput:
        """Evaluate `games`, which are positions of the game `state`, without searching them.

        If no network predicts the score, rollouts estimate the score and the ownership. They also
        estimate the value, unless a value network gives it.
        """
        output = self._networks(state, games, symmetry)
        if self.predicts_score:
            return output
        played = self.roll_out(games)
        return replace(played, value=output.value) if output.value.size else played

    def values(self, state: MatchState, games: Sequence[Game]) -> Floats:
        """Return the value network's value of each position in `games`.

        The array is empty if the player has no value network, or if that network does not suit the
        komi or the handicap of `state`.
        """
        return self._networks(state, games, 0).value

    def policy(self, state: MatchState, game: Game, symmetry: int) -> Floats:
        """Return the prior probability of each action in `game`, as a search would use it."""
        evaluators = self._session.evaluators(state, game.to_move)[0]
        policy = self._session.models.with_priors(evaluators).policy
        assert policy
        return _probabilities(policy, game, symmetry)

    def network_policy(self, state: MatchState, game: Game, symmetry: int = 0) -> Floats:
        """Return the policy network's own probability of each action, before any temperature.

        A network with no output for passing gives a pass 0. A player with no policy network gives
        its priors instead.
        """
        if not (network := self._session.models.devices[0].policy):
            return self.policy(state, game, symmetry)
        return _probabilities(network, game, symmetry)

    def roll_out(self, games: Sequence[Game], count: int = _ROLLOUTS, seed: int = 0) -> NetOutput:
        """Return each position's mean value, ownership and score over `count` rollouts.

        All are for the side to move. The output also has the score's standard deviation.
        """
        policy = self._bot.rollout.native
        signs = np.array([1 if game.to_move == BLACK else -1 for game in games], np.float32)
        owners = np.stack([rollout_ownership(policy, game, count, seed) for game in games])
        komis = np.array([game.komi for game in games], np.float32)
        scores = (owners.sum(2, np.float32) - komis[:, None]) * signs[:, None]
        ownership = owners.mean(1, np.float32) * signs[:, None]
        value, score, deviation = np.sign(scores).mean(1), scores.mean(1), scores.std(1)
        return NetOutput(value=value, ownership=ownership, score=score, deviation=deviation)

    def caveats(self, state: MatchState) -> list[str]:
        """Return the warnings that a reader of this game's analysis should see."""
        by_rollouts = "These models do not predict the score, so points are estimated by rollouts."
        found = [self._session.caveat(state, state.to_move)[0]]
        return [*filter(None, found), *([] if self.predicts_score else [by_rollouts])]

    def _networks(self, state: MatchState, games: Sequence[Game], symmetry: int) -> NetOutput:
        value = self._session.evaluators(state, state.to_move)[0].value
        return value(games, np.full(len(games), symmetry, np.uint64)) if value else NetOutput()

    def _with_score(self, game: Game, move: MoveInfo) -> MoveInfo:
        line = move.pv[:_SCORED_DEPTH]
        score = self.roll_out([game.after(line, lenient=True)]).score[0] * (-1) ** len(line)
        return replace(move, score=float(score))


def _probabilities(policy: Evaluator[Game], game: Game, symmetry: int) -> Floats:
    logits = policy([game], np.array([symmetry], np.uint64)).policy[0]
    odds = np.zeros(game.pass_action + 1, np.float32)
    odds[: len(logits)] = np.exp(logits - logits.max())
    odds /= odds.sum()
    return odds
