"""Keima's judgement of 19x19 games, beside KataGo's.

    python benchmarks/judgement.py winner KGS-2019_01.tar.gz --katago PATH --network b6c96.bin.gz
    python benchmarks/judgement.py review KGS-2019_01.tar.gz --katago PATH --network b10c128.bin.gz
    python benchmarks/judgement.py moves KGS-2019_01.tar.gz --katago PATH \\
        --network b10c128.bin.gz --visits 8 --player policy alphago,sims=300,resign=-1

`winner` is how often each network names the winner of an even game after 150 moves. `review` takes
ten even games and three with a handicap. It gives the correlation of Keima's graph with KataGo's
network's, and how many of Keima's mistakes lose two points by KataGo's search. `moves` asks each
player for a move in one position of each even game, and gives its mean gain over the first player,
by that search.
"""

import argparse
import re
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from keima.analysis.positions import Analyser
from keima.analysis.review import Review, review_game
from keima.data.archives import find_sources, sgf_files
from keima.engine.bot import RESIGN
from keima.engine.external import GtpBot
from keima.engine.loading import load_network
from keima.engine.parsing import parse_player
from keima.go import BLACK
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.go.scoring import rules_named
from keima.go.sgf import read_rules, read_sgf

_MOVE = 150
_MISTAKES = 6  # of a game, as `keima review` shows
_CONFIG = Path(__file__).with_name("katago.cfg")

Game = tuple[MatchState, int]
"""With its outcome for Black."""


def long_games(path: Path, with_handicap: bool) -> Iterator[Game]:
    """Those that were won on the board, after more than 150 moves."""
    for source in find_sources([path]):
        for _, content in sgf_files(source):
            record, rules = next(read_sgf(content)), rules_named(read_rules(content))
            if not (isinstance(record, Record) and rules and record.black_outcome):
                continue
            is_even = not record.black_setup and 5 < record.komi < 8
            if (record.black_setup if with_handicap else is_even) and len(record.actions) > _MOVE:
                yield MatchState.of(record, rules), record.black_outcome


def black_chance(katago: GtpBot, state: MatchState) -> float:
    katago.prepare(state)
    katago.ask(f"kata-set-rules {state.rules}")
    found = re.search(r"whiteLoss (\S+)", katago.ask("kata-raw-nn 0"))
    assert found
    return float(found[1])


def winner(games: list[Game], katago: GtpBot, player: str) -> None:
    model = parse_player(player, size=19).out
    assert model
    states, outcomes = [state.until(_MOVE) for state, _ in games], [each for _, each in games]
    ours = load_network(model, "cpu", 1)([state.game() for state in states]).value
    theirs = np.array([black_chance(katago, state) - 0.5 for state in states])
    right = {"Keima": ours * outcomes > 0, "KataGo": theirs * outcomes > 0}
    gaps = right["Keima"].astype(float) - right["KataGo"]
    print(*(f"{name}: {hits.mean():.1%}." for name, hits in right.items()), end=" ")
    print(f"Always White: {outcomes.count(-1) / len(games):.1%} of {len(games)} games.")
    print(f"Keima minus KataGo: {gaps.mean():.1%} ± {margin(gaps):.1%}.")


def reviewed(state: MatchState, player: str) -> Review:
    *_, last = review_game(Analyser.of(parse_player(player, size=19)), state)
    return last


def review(games: list[Game], katago: GtpBot, player: str) -> None:
    """The correlation is of the even games, and the mistakes are of all."""
    correlations, losses = [], []
    for state, _ in games:
        found = reviewed(state, player)
        ours = [point.black_win_rate for point in found.points]
        if not state.handicap:
            theirs = [black_chance(katago, state.until(moves)) for moves in range(len(ours))]
            correlations.append(np.corrcoef(ours, theirs)[0, 1])
        for mistake in found.mistakes[:_MISTAKES]:
            before, after = (lead(katago, state.until(mistake.turn + n)) for n in (0, 1))
            losses.append(before + after)
            print(f"{mistake.describe(19)} KataGo: {losses[-1]:.1f}.", flush=True)
    print(*(f"{each:.2f}" for each in correlations), f"Median: {np.median(correlations):.2f}.")
    print(f"{sum(loss >= 2 for loss in losses)} of {len(losses)} lose two points by KataGo.")


def moves(games: list[Game], katago: GtpBot, players: list[str]) -> None:
    rng = np.random.default_rng(0)
    states = [state.until(int(rng.integers(10, min(len(state.moves), 220)))) for state, _ in games]

    @cache
    def worth(number: int, action: int) -> float:
        return -lead(katago, states[number].after(states[number].to_move, action))

    leads = []
    for player in players:
        with closing(parse_player(player, size=19).start()) as bot:
            chosen = [bot.move(state, state.to_move) for state in states]
        if RESIGN in chosen:
            raise SystemExit(f"{player} resigned a position. Turn its resignation off.")
        leads.append(np.array([worth(number, action) for number, action in enumerate(chosen)]))
        gains = leads[-1] - leads[0]
        print(f"{player}: {gains.mean():+.2f} ± {margin(gains):.2f} points a move.", flush=True)


def margin(samples: np.ndarray) -> float:
    """Half the 95% interval of their mean."""
    return float(1.96 * samples.std() / len(samples) ** 0.5)


def lead(katago: GtpBot, state: MatchState) -> float:
    """For the side to move, by a search."""
    katago.prepare(state)
    katago.ask(f"kata-set-rules {state.rules}")
    colour = "b" if state.to_move == BLACK else "w"
    lines = katago.ask(f"kata-search_analyze {colour} 100000").splitlines()
    return float(re.findall(r"scoreLead (\S+)", lines[-2])[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=["winner", "review", "moves"])
    parser.add_argument("games", type=Path)
    parser.add_argument("--katago", required=True)
    parser.add_argument("--network", required=True)
    parser.add_argument("--visits", type=int, default=40)
    parser.add_argument("--player", nargs="+", default=["alphago,sims=100"])
    parser.add_argument("--most", type=int, help="even games; all by default")
    options = parser.parse_args()
    games = list(islice(long_games(options.games, False), options.most))
    command = [options.katago, "gtp", "-model", options.network, "-config", str(_CONFIG)]
    command += ["-override-config", f"maxVisits={options.visits},allowResignation=false"]
    with closing(GtpBot(command)) as katago:
        if options.figure == "moves":
            moves(games, katago, options.player)
            return
        measure = winner
        if options.figure == "review":
            measure, games = review, [*games[:10], *islice(long_games(options.games, True), 3)]
        for player in options.player:
            measure(games, katago, player)


if __name__ == "__main__":
    main()
