"""Game review, which graphs the win rate and the score, and finds the mistakes.

A review first evaluates every position without search, so that the graphs appear at once. It then
refines them by searching every position, and finally examines the likely mistakes.
"""

import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeVar

from keima.go import BLACK, WHITE
from keima.go.coordinates import COLOUR_NAMES, to_vertex
from keima.go.match_state import MatchState
from keima.players.analysis.confidence import Evidence, later_lead
from keima.players.analysis.positions import Analyser, Analysis, PositionResult
from keima.players.engine.session import MOST_VISITS
from keima.search.interface import ROOT
from keima.search.restrictions import Avoid

LEAST_LOSS = 3.0
"""The smallest loss in points that counts as a mistake. A smaller loss may be search error."""

_VISITS = 100
_AT_ONCE = 8  # positions
_SUSPECTS = 8  # of each colour
_DEEPER = 4  # times the visits, in each search that examines a suspected mistake
_LEAST_CHANCE = 0.8  # that a mistake which is named would be confirmed by a stronger engine
_LONGEST_LINE = 9
_CAVEAT = (
    "These are one small engine's estimates. It names only the mistakes that it is fairly sure of, "
    "so it misses many, and a few of those that it names are not real."
)

Progress = TypeVar("Progress")


@dataclass(frozen=True)
class Point:
    """One point of a review's win-rate and score graphs, for the position after `turn` moves."""

    turn: int
    black_win_rate: float
    black_lead: float
    visits: int


@dataclass(frozen=True)
class Choice:
    """A move and its evaluation, from the point of view of its player."""

    line: list[int]
    """The best line of play that the search found, as actions. The first is the move itself."""
    prior: float
    win_rate: float
    lead: float
    """The lead in points of the player who makes the move, rounded to a tenth."""


@dataclass(frozen=True)
class Mistake:
    """A move that lost points. Its two choices have the figures of the review's graphs."""

    turn: int
    """The number of moves that were played before the mistake."""
    colour: int
    played: Choice
    best: Choice

    @property
    def loss(self) -> float:
        return self.best.lead - self.played.lead

    def describe(self, size: int) -> str:
        played, best = (to_vertex(each.line[0], size) for each in (self.played, self.best))
        mover = COLOUR_NAMES[self.colour]
        return f"{mover} lost {self.loss:.1f} points by {played}. The engine prefers {best}."


@dataclass
class Review:
    """A game review, which is filled in while the search runs."""

    caveats: list[str]
    points: list[Point] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list)
    """The mistakes found so far, with the largest loss first."""
    progress: float = 0
    """The share of the work that is done, from 0 to 1."""


def review_game(analyser: Analyser, state: MatchState) -> Iterator[Review]:
    """Review a game, and yield the review so far after each batch of evaluations.

    The same `Review` object is yielded every time, with more of it filled in.
    """
    visits = review_visits(analyser, state)
    caveats = [_CAVEAT] if _needs_caution(analyser) else []
    review = Review([*caveats, *analyser.caveats(state)])
    colours = [*(colour for colour, _ in state.moves), state.to_move]
    for turns in _groups(range(len(colours)), 32):
        games = [state.until(turn).game(colours[turn]) for turn in turns]
        raw = analyser.evaluate(state, games)
        for turn, game, value, score in zip(turns, games, raw.value, raw.score, strict=True):
            review.points.append(_point(turn, PositionResult(game, [], float(value), float(score))))
        yield review

    best_moves, closing = [], _closing_passes(state)
    for turns in _groups(range(len(colours))):
        begun = [analyser.begin(state.until(turn), colours[turn], visits + 1) for turn in turns]
        for turn, found in zip(turns, (yield from _finish(analyser, begun, review)), strict=True):
            unsearched = replace(review.points[turn], visits=found.visits)
            review.points[turn] = unsearched if turn - 1 in closing else _point(turn, found)
            best_moves.append(found.moves[0].action)
        review.progress = 0.6 * len(best_moves) / len(colours)

    suspects = _suspects(state, review.points, best_moves)
    leads = [point.black_lead for point in review.points]
    for done, turn in enumerate(suspects, 1):
        if mistake := (yield from _examine(analyser, state, turn, leads, visits, review)):
            _add(mistake, review)
        review.progress = 0.6 + 0.39 * done / len(suspects)
    review.progress = 1
    yield review


def compare_moves(
    analyser: Analyser,
    state: MatchState,
    colour: int,
    actions: Sequence[int],
    visits: int,
    progress: Progress,
) -> Generator[Progress, None, list[Choice]]:
    """Search each of some moves of one position more deeply than `visits`, and return the results.

    This generator yields `progress` after each batch of evaluations.
    """
    only_one = [[Avoid.all_but(colour, [action], state.size)] for action in actions]
    begun = [analyser.begin(state, colour, _DEEPER * visits, avoid) for avoid in only_one]
    moves = [found.moves[0] for found in (yield from _finish(analyser, begun, progress))]
    return [
        Choice(move.pv[:_LONGEST_LINE], move.prior, (1 + move.value) / 2, round(move.score, 1))
        for move in moves
    ]


def _add(mistake: Mistake, review: Review) -> None:
    """Add a mistake to a review, and update the review's graphs to agree with it.

    The point before the move gets the best move's win rate and lead, and the point after it gets
    the played move's. If the previous move was a mistake too, the point between the two is kept.
    The new loss is then measured from that point, and is left out if it is below `LEAST_LOSS`.
    """
    turn, is_black = mistake.turn, mistake.colour == BLACK

    def switch_sides(win_rate: float, lead: float) -> tuple[float, float]:
        """Convert figures from Black's point of view to the mover's, or back."""
        return (win_rate, lead) if is_black else (1 - win_rate, -lead)

    if any(earlier.turn == turn - 1 for earlier in review.mistakes):
        before = review.points[turn]
        win_rate, lead = switch_sides(before.black_win_rate, before.black_lead)
        if lead - mistake.played.lead < LEAST_LOSS:
            return
        mistake = replace(mistake, best=replace(mistake.best, win_rate=win_rate, lead=lead))
    for at, choice in ((turn, mistake.best), (turn + 1, mistake.played)):
        figures = switch_sides(choice.win_rate, choice.lead)
        review.points[at] = Point(at, *figures, review.points[at].visits)
    review.mistakes = sorted([*review.mistakes, mistake], key=lambda each: -each.loss)


def _needs_caution(analyser: Analyser) -> bool:
    """Return whether a mistake needs more evidence than the loss that the search finds.

    It does unless an external engine does the analysis, because Keima's own networks misjudge many
    fights.
    """
    return not analyser.settings.engine


def review_visits(analyser: Analyser, state: MatchState) -> int:
    """Return the number of visits for each position: the player's `sims`, or else a default.

    If the player has only `seconds`, the visits that fit in that time are measured by searching a
    position from the middle of the game.
    """
    if analyser.settings.sims or not analyser.settings.seconds:
        return analyser.settings.sims or _VISITS
    middle, deadline = (
        state.until(len(state.moves) // 2),
        time.monotonic() + analyser.settings.seconds,
    )
    analysis = analyser.begin(middle, middle.to_move, MOST_VISITS)
    while time.monotonic() < deadline and analysis.left > 0:
        analyser.advance([analysis])
    return analysis.search.tree.visits(ROOT) + 1


def _closing_passes(state: MatchState) -> set[int]:
    """Return the turns of the passes after each player's last stone, if two passes end the game.

    The players then remove the dead stones, but a search that passes in reply counts every stone as
    alive. It would misjudge both such a pass and the position after it.
    """
    if [action for _, action in state.moves[-2:]] != [state.pass_action] * 2:
        return set()
    turns = list(enumerate(state.moves))
    last_stones = {colour: turn for turn, (colour, action) in turns if action != state.pass_action}
    return {turn for turn, (colour, _) in turns if turn > last_stones.get(colour, -1)}


def _suspects(state: MatchState, points: Sequence[Point], best_moves: Sequence[int]) -> list[int]:
    """Return the turns of the suspected mistakes: the moves that cost each colour the most points.

    A handicap stone is not judged, nor is a closing pass, nor is a move that is followed by an edit
    of the board.
    """
    unjudged = {*range(len(state.played_handicap)), *(e.after_moves - 1 for e in state.edits)}
    unjudged |= _closing_passes(state)
    suspects = []
    for side, sign in ((BLACK, 1), (WHITE, -1)):
        losses = {
            turn: (points[turn].black_lead - points[turn + 1].black_lead) * sign
            for turn, (colour, action) in enumerate(state.moves)
            if colour == side and turn not in unjudged and action != best_moves[turn]
        }
        worst = sorted(losses, key=lambda turn: -losses[turn])[:_SUSPECTS]
        suspects += [turn for turn in worst if losses[turn] >= LEAST_LOSS / 2]
    return sorted(suspects)


def _examine(
    analyser: Analyser,
    state: MatchState,
    turn: int,
    black_leads: Sequence[float],
    visits: int,
    review: Review,
) -> Generator[Review, None, Mistake | None]:
    """Return the mistake made at `turn`, or None if deeper searches do not confirm it.

    One search finds the best move. That move and the played move are then searched separately, with
    equal budgets, and compared. `black_leads` has the first search's lead in each position. This
    generator yields `review` after each batch of evaluations, so that the caller stays responsive.
    """
    before, (colour, action) = state.until(turn), state.moves[turn]
    leads = [lead if colour == BLACK else -lead for lead in black_leads]
    is_cautious, later = _needs_caution(analyser), later_lead(leads, turn)
    if is_cautious and leads[turn] - later < LEAST_LOSS / 2:
        return None
    begun = analyser.begin(before, colour, _DEEPER * visits)
    (deeper,) = yield from _finish(analyser, [begun], review)
    if (better := deeper.moves[0].action) == action:
        return None
    actions = (action, better)
    played, best = yield from compare_moves(analyser, before, colour, actions, visits, review)
    mistake = Mistake(turn, colour, played, best)
    if mistake.loss < LEAST_LOSS or best.win_rate < played.win_rate or played.line[0] != action:
        return None
    first_loss = leads[turn] - leads[turn + 1]
    evidence = Evidence(best.lead, played.lead, best.prior, played.prior, later, first_loss)
    return None if is_cautious and evidence.chance_to_hold() < _LEAST_CHANCE else mistake


def _finish(
    analyser: Analyser, analyses: Sequence[Analysis], progress: Progress
) -> Generator[Progress, None, list[PositionResult]]:
    while any(each.left > 0 for each in analyses):
        analyser.advance(analyses)
        yield progress
    return [analyser.result(each) for each in analyses]


def _point(turn: int, found: PositionResult) -> Point:
    sign = found.black_sign
    return Point(turn, (1 + found.value * sign) / 2, found.score * sign, found.visits)


def _groups(turns: range, size: int = _AT_ONCE) -> Iterator[list[int]]:
    rest = iter(turns)
    return iter(lambda: list(islice(rest, size)), [])
