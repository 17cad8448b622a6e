"""How often the engine's score agrees with known results.

python benchmarks/scoring.py ROLLOUT_MODEL KGS_FOLDER --gnugo GNUGO_REGRESSION_FOLDER
"""

import argparse
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from keima.data.archives import find_sources, sgf_files
from keima.go.game_file import load_game
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.go.scoring import rules_named
from keima.go.sgf import read_rules, read_sgf
from keima.networks.rollout import RolloutPolicy
from keima.players.engine.endgame import estimate_score

Case = tuple[MatchState, float]
"""A final position, and Black's known score."""

_SCORE = re.compile(r"([BW])\\?\+(\d+\.?\d*)")


def _black_score(result: re.Match[str]) -> float:
    return float(result[2]) * (1 if result[1] == "B" else -1)


def scored_games(path: Path) -> Iterator[Case]:
    for source in find_sources([path]):
        for _, content in sgf_files(source):
            record, rules = next(read_sgf(content)), rules_named(read_rules(content))
            if isinstance(record, Record) and rules and (result := _SCORE.fullmatch(record.result)):
                yield MatchState.of(record, rules), _black_score(result)


def gnugo_positions(folder: Path) -> Iterator[Case]:
    for name in ("score.tst", "score2.tst"):
        text = (folder / name).read_text()
        for file, answer in re.findall(r"^loadsgf (\S+)\n\d+ final_score\n#\? (.*)", text, re.M):
            if (result := _SCORE.search(answer)) and (folder / file).exists():
                yield load_game(folder / file, "japanese")[0], _black_score(result)


def agreement(cases: Iterable[Case], policy: RolloutPolicy) -> dict[str, float]:
    ours, known = np.array(
        [(estimate_score(state, policy).black_score, score) for state, score in cases]
    ).T
    return {
        "games": len(known),
        "same_winner": float(np.mean(np.sign(ours) == np.sign(known))),
        "same_score": float(np.mean(ours == known)),
        "within_two_points": float(np.mean(abs(ours - known) <= 2)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("games", type=Path)
    parser.add_argument("--gnugo", type=Path)
    parser.add_argument("--every", type=int, default=1, help="Use only every Nth game.")
    options = parser.parse_args()
    policy = RolloutPolicy.load(options.model)
    print("Games:", agreement(islice(scored_games(options.games), 0, None, options.every), policy))
    if options.gnugo:
        print("GNU Go's positions:", agreement(gnugo_positions(options.gnugo), policy))


if __name__ == "__main__":
    main()
