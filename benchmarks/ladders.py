"""How often a player reads a ladder right, on a seeded set of 19x19 positions.

    python benchmarks/ladders.py alphago,sims=400

Each ladder has run for some moves, and half have a breaker on their path. The stones in atari
should run only if there is one, and the other side should go on giving atari only if there is none.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from keima.base.seeds import stream
from keima.go import BLACK, WHITE
from keima.go.coordinates import from_vertex
from keima.go.match_state import MatchState, opponent
from keima.go.symmetry import SYMMETRIES, action_images
from keima.players.parsing import parse_player

_SIZE = 19
_RIGHT, _UP = 1, -_SIZE


def _points(vertices: str) -> list[int]:
    return [from_vertex(vertex, _SIZE) for vertex in vertices.split()]


@dataclass(frozen=True)
class Ladder:
    state: MatchState
    kind: str
    next_move: int
    """The ladder's own."""
    should_go_on: bool


def ladders(count: int, seed: int = 0) -> Iterator[Ladder]:
    for number in range(count):
        rng, is_broken, is_fleeing = stream(seed, "ladder", number), number % 2 == 1, number % 4 < 2
        shift = int(rng.integers(0, 2)) * _RIGHT + int(rng.integers(0, 2)) * _UP
        # White runs from E5 towards the top right, and Black gives atari at every step.
        first = [point + shift for point in _points("F5 G5 F6 F7")]
        line = [point + lap * (_RIGHT + _UP) for lap in range(11) for point in first]
        stone = line[2 * int(rng.integers(18, 22))] if is_broken else _points("K17")[0]
        black = [*(point + shift for point in _points("E4 D5 E6 F4")), *_points("D16 R3")]
        white = [_points("E5")[0] + shift, *_points("Q5 O3 C3"), stone]
        played = 2 * int(rng.integers(2, 6)) + (not is_fleeing)

        image = action_images(_SIZE)[rng.integers(SYMMETRIES)]
        runner = int(rng.choice([WHITE, BLACK]))
        setup = [tuple(sorted(image[np.array(each)].tolist())) for each in (black, white)]
        first_setup, second_setup = setup if runner == WHITE else reversed(setup)
        state = MatchState(black_setup=first_setup, white_setup=second_setup, first=runner)
        for turn, action in enumerate(line[:played]):
            state = state.after(opponent(runner) if turn % 2 else runner, int(image[action]))
        kind = f"{'running from' if is_fleeing else 'chasing in'} a "
        kind += "broken ladder" if is_broken else "working ladder"
        yield Ladder(state, kind, int(image[line[played]]), is_broken == is_fleeing)


def count_right(player: str, count: int) -> Counter[str]:
    """Return the number of right answers for each kind of position."""
    right = Counter[str]()
    for ladder in ladders(count):
        with closing(parse_player(player, size=_SIZE).bot()) as bot:
            goes_on = bot.move(ladder.state, ladder.state.to_move) == ladder.next_move
        right[ladder.kind] += goes_on == ladder.should_go_on
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("player")
    parser.add_argument("--each", type=int, default=20, help="Positions of each of four kinds.")
    options = parser.parse_args()
    right = count_right(options.player, 4 * options.each)
    for kind, count in right.items():
        print(f"{kind.capitalize()}: {count} of {options.each}")
    print(f"In all: {right.total() / (4 * options.each):.1%}")


if __name__ == "__main__":
    main()
