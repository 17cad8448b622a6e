"""Keima's judgement of even 19x19 games, beside KataGo's. KataGo does not search.

    python benchmarks/judgement.py winner KGS-2019_01.tar.gz --katago PATH --network b6c96.bin.gz
    python benchmarks/judgement.py review KGS-2019_01.tar.gz --katago PATH --network b10c128.bin.gz

`winner` is how often each network names the winner after 150 moves. `review` is the correlation of
the graph of `keima review` with KataGo's chances of winning, in the first ten games.
"""

import argparse
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from keima.data.archives import find_sources, sgf_files
from keima.engine.external import GtpBot
from keima.engine.go_bot import GoBot
from keima.engine.loading import load_network
from keima.engine.parsing import parse_player
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.go.scoring import rules_named
from keima.go.sgf import read_rules, read_sgf
from keima.report.review import review_game

_MOVE = 150
_KATAGO = """
rules = chinese
numSearchThreads = 1
numEigenThreadsPerModel = 1
logAllGTPCommunication = false
logSearchInfo = false
logToStderr = false
"""

Game = tuple[MatchState, int]
"""With its outcome for Black."""


def even_games(path: Path) -> Iterator[Game]:
    """Those that were won on the board, after more than 150 moves."""
    for source in find_sources([path]):
        for _, content in sgf_files(source):
            record, rules = next(read_sgf(content)), rules_named(read_rules(content))
            if not (isinstance(record, Record) and rules and record.black_outcome):
                continue
            if not record.black_setup and 5 < record.komi < 8 and len(record.actions) > _MOVE:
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
    print(f"Keima minus KataGo: {gaps.mean():.1%} ± {1.96 * gaps.std() / len(gaps) ** 0.5:.1%}.")


def review(games: list[Game], katago: GtpBot, player: str) -> None:
    correlations = []
    for state, _ in games:
        with closing(parse_player(player, size=19).start()) as bot:
            assert isinstance(bot, GoBot)
            ours = [analysis.black_win_rate for analysis in review_game(bot, state)]
        theirs = [black_chance(katago, state.until(moves)) for moves in range(len(ours))]
        correlations.append(np.corrcoef(ours, theirs)[0, 1])
    print(*(f"{each:.2f}" for each in correlations), f"Median: {np.median(correlations):.2f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=["winner", "review"])
    parser.add_argument("games", type=Path)
    parser.add_argument("--katago", required=True)
    parser.add_argument("--network", required=True)
    parser.add_argument("--player", default="alphago,sims=400")
    options = parser.parse_args()
    measure, most = (winner, None) if options.figure == "winner" else (review, 10)
    with tempfile.TemporaryDirectory() as scratch:
        (config := Path(scratch, "gtp.cfg")).write_text(_KATAGO, encoding="utf-8")
        command = [options.katago, "gtp", "-model", options.network, "-config", str(config)]
        with closing(GtpBot(command)) as katago:
            measure(list(islice(even_games(options.games), most)), katago, options.player)


if __name__ == "__main__":
    main()
