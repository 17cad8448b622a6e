"""How well Keima judges 19x19 games, by KataGo's measure.

    python benchmarks/judgement.py winner KGS-2019_01.tar.gz --peer "$B6C96"
    python benchmarks/judgement.py lead KGS-2019_01.tar.gz --peer "$B6C96" --referee "$B10C128"
    python benchmarks/judgement.py review KGS-2019_01.tar.gz --skip 20 --referee "$B10C128"
    python benchmarks/judgement.py mistakes KGS-2019_01.tar.gz --skip 300 --referee "$B10C128"

The peer and the referee are commands of analysis engines, such as
`katago analysis -config examples/katago_analysis.cfg -model b6c96.bin.gz`.

`winner` is how often each network names the winner of an even game after 150 moves. `lead` is each
network's mean distance from the referee's lead, at every seventh move of even games. With
`--set-up`, those positions are given without their moves. Neither figure searches. `review` is how
many of a review's mistakes the referee's search confirms, and how many of each game's three worst
moves the review names. Finding those takes the referee a search of every position, so `mistakes`
leaves them out and can cover many more games. All intervals are 95%.
"""

import argparse
import shelve
from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest, bootstrap

from keima.data.archives import find_sources, sgf_files
from keima.go import BLACK, Game
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.go.scoring import rules_named
from keima.go.sgf import read_rules, read_sgf
from keima.networks.evaluator import Evaluator, NetOutput
from keima.players.analysis.positions import Analyser
from keima.players.analysis.review import review_game
from keima.players.engine.analysis_engine import AnalysisEngine
from keima.players.parsing import parse_player
from keima.training.selfplay.positions_to_label import as_set_up

_MOVE = 150
_MISTAKES = 6  # of a game, as `keima review` shows
_LEAST_GAIN = 2
_WORST = 3
_CLEAR_LOSS = 5  # in points
_GAMES = {"winner": None, "lead": 60, "review": 20, "mistakes": 140}

FinishedGame = tuple[MatchState, int]
"""A game, and its outcome for Black."""


class Referee:
    """An engine's leads for the side to move, which are remembered in `known`."""

    def __init__(self, command: str, visits: int, known: MutableMapping[str, float]) -> None:
        self._engine, self._known = AnalysisEngine(command, visits), known
        self._name = f"{command} {visits}"

    def leads(self, games: Sequence[Game]) -> NDArray[np.float64]:
        keys = [f"{self._name} {Record.of(game)}" for game in games]
        missing = {k: game for k, game in zip(keys, games, strict=True) if k not in self._known}
        if missing:
            scores = self._engine(list(missing.values())).score.tolist()
            self._known.update(zip(missing, scores, strict=True))
        return np.array([self._known[key] for key in keys])


def long_games(path: Path, only_even: bool) -> Iterator[FinishedGame]:
    """Yield the games that were won on the board, after more than 150 moves."""
    for source in find_sources([path]):
        for _, content in sgf_files(source):
            record, rules = next(read_sgf(content)), rules_named(read_rules(content))
            if not (isinstance(record, Record) and rules and record.black_outcome):
                continue
            is_even = not record.black_setup and 5 < record.komi < 8
            if (is_even or not only_even) and len(record.actions) > _MOVE:
                yield MatchState.of(record, rules), record.black_outcome


def winner(games: list[FinishedGame], ours: Evaluator[Game], peer: Evaluator[Game]) -> None:
    positions = [state.until(_MOVE).game() for state, _ in games]
    outcomes = np.array([outcome for _, outcome in games])
    signs = np.array([1 if game.to_move == BLACK else -1 for game in positions])
    own, theirs = (network(positions).value * signs * outcomes > 0 for network in (ours, peer))
    gaps = own.astype(float) - theirs
    margin = 1.96 * gaps.std() / len(gaps) ** 0.5
    print(f"Keima: {own.mean():.1%}. The peer: {theirs.mean():.1%}.", end=" ")
    print(f"Always White: {(outcomes < 0).mean():.1%} of {len(games)} games.")
    print(f"Keima minus the peer: {gaps.mean():.1%} ± {margin:.1%}.")


def lead(
    games: list[FinishedGame], ours: Evaluator[Game], peer: Referee, referee: Referee, set_up: bool
) -> None:
    """The interval comes from resampling whole games."""
    own, theirs, count = [], [], 0
    for state, _ in games:
        positions = [state.until(turn).game() for turn in range(7, len(state.moves), 7)]
        positions = [as_set_up(game) if set_up else game for game in positions]
        truth, count = referee.leads(positions), count + len(positions)
        own.append(abs(ours(positions).score - truth).sum())
        theirs.append(abs(peer.leads(positions) - truth).sum())
    resampled = bootstrap((own, theirs), lambda a, b: sum(a) / sum(b), paired=True, rng=0)
    low, high = resampled.confidence_interval
    print(f"Keima: {sum(own) / count:.2f} points. The peer: {sum(theirs) / count:.2f}.", end=" ")
    print(f"Ratio: {sum(own) / sum(theirs):.2f} ({low:.2f} to {high:.2f}), in {count} positions.")


def review(
    games: list[FinishedGame], analyser: Analyser, referee: Referee, finds_worst: bool
) -> None:
    gains, worst = [], []
    for state, _ in games:
        *_, finished = review_game(analyser, state)
        mistakes = finished.mistakes[:_MISTAKES]
        for mistake in mistakes:
            moves = [choice.line[0] for choice in (mistake.played, mistake.best)]
            before = state.until(mistake.turn).game(mistake.colour)
            played, best = referee.leads([before.after([move], lenient=True) for move in moves])
            gains.append(played - best)  # both leads are the opponent's
            print(f"{mistake.describe(state.size)} The referee: {gains[-1]:.1f}.", flush=True)
        if finds_worst:
            named, losses = {mistake.turn for mistake in mistakes}, move_losses(state, referee)
            worst += [(losses[turn], turn in named) for turn in np.argsort(-losses)[:_WORST]]
    print("Mistakes that hold:", share([gain >= _LEAST_GAIN for gain in gains]))
    if finds_worst:
        print("Worst moves that are named:", share([is_named for _, is_named in worst]))
        clear = [is_named for loss, is_named in worst if loss >= _CLEAR_LOSS]
        print(f"Of those that lose {_CLEAR_LOSS} points or more:", share(clear))


def move_losses(state: MatchState, referee: Referee) -> NDArray[np.float64]:
    """Return how far the mover's lead falls at each move of a game."""
    before = [state.until(turn).game(colour) for turn, (colour, _) in enumerate(state.moves)]
    played = [action for _, action in state.moves]
    after = [game.after([move], lenient=True) for game, move in zip(before, played, strict=True)]
    return referee.leads(before) + referee.leads(after)


def share(hits: Sequence[bool]) -> str:
    if not hits:
        return "none."
    low, high = binomtest(int(sum(hits)), len(hits)).proportion_ci(method="wilson")
    return f"{sum(hits)} of {len(hits)}, {np.mean(hits):.0%} ({low:.0%} to {high:.0%})."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=_GAMES)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--peer", default="")
    parser.add_argument("--referee", default="")
    parser.add_argument("--visits", type=int, default=100, help="of the referee's search")
    parser.add_argument("--player", default="alphago,from=shipped,sims=100")
    parser.add_argument("--games", type=int, help="default: all, 60, 20 or 140, by the figure")
    parser.add_argument("--skip", type=int, default=0, help="games at the start of the archive")
    parser.add_argument("--set-up", action="store_true", help="for `lead`: hide the moves")
    parser.add_argument("--cache", help="a file that keeps the engines' leads between calls")
    options = parser.parse_args()
    found = long_games(options.archive, only_even=options.figure in ("winner", "lead"))
    games = list(islice(islice(found, options.skip, None), options.games or _GAMES[options.figure]))
    analyser = Analyser.of(parse_player(options.player, size=19))

    def ours(positions: Sequence[Game], seeds: object = None) -> NetOutput:
        return analyser.evaluate(games[0][0], positions)

    with shelve.open(options.cache) if options.cache else nullcontext(dict[str, float]()) as known:
        if options.figure == "winner":
            winner(games, ours, AnalysisEngine(options.peer))
        elif options.figure == "lead":
            lead(
                games,
                ours,
                Referee(options.peer, 1, known),
                Referee(options.referee, 1, known),
                options.set_up,
            )
        else:
            referee = Referee(options.referee, options.visits, known)
            review(games, analyser, referee, finds_worst=options.figure == "review")


if __name__ == "__main__":
    main()
