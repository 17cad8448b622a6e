"""Who plays whom, and the games themselves."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keima.base.seeds import stream
from keima.go import Game
from keima.go.record import Record
from keima.go.symmetry import canonical
from keima.players.player import Player, play_out, seats


@dataclass(frozen=True)
class Fixture:
    number: int
    """Seeds the game."""
    black: str
    white: str
    opening: tuple[int, ...]


def schedule(
    names: Sequence[str], openings: Sequence[tuple[int, ...]], reach: int | None = None
) -> list[Fixture]:
    return fixtures_for(neighbours(names, reach), openings)


def neighbours(names: Sequence[str], reach: int | None) -> list[tuple[str, str]]:
    """Each with the next so many, or with all."""
    return [
        (first, second)
        for place, first in enumerate(names, 1)
        for second in names[place : place + (reach or len(names))]
    ]


def fixtures_for(
    pairings: Sequence[tuple[str, str]], openings: Sequence[tuple[int, ...]]
) -> list[Fixture]:
    """Each pairing plays each opening with both colours. More openings only add to the end."""
    games = [
        (black, white, opening)
        for opening in openings
        for pairing in pairings
        for black, white in (pairing, pairing[::-1])
    ]
    return [Fixture(number, *game) for number, game in enumerate(games)]


def play_fixtures(
    fixtures: Sequence[Fixture], players: Mapping[str, Player], start: Game, seed: int
) -> list[Record]:
    """`start` is an empty board with the size and komi to play under."""
    games = [start.after(fixture.opening) for fixture in fixtures]
    play_out(
        games,
        [seats(players[fixture.black], players[fixture.white]) for fixture in fixtures],
        [stream(seed, "match game", fixture.number) for fixture in fixtures],
    )
    return [Record.of(game, f.black, f.white) for game, f in zip(games, fixtures, strict=True)]


def count_distinct(records: Sequence[Record]) -> int:
    """Games between the same players with the same moves, up to symmetry, count once."""
    return len({(r.black, r.white, canonical(r.actions, r.size)) for r in records})


def count_endings(records: Sequence[Record]) -> dict[str, int]:
    def ending(record: Record) -> str:
        passed = record.actions[-2:] == (record.size**2,) * 2
        uncounted = {"R": "resignation", "T": "time", "F": "forfeit"}.get(record.result[2:3])
        return uncounted or ("two_passes" if passed else "move_cap")

    counts = Counter(map(ending, records))
    return {n: counts[n] for n in ("two_passes", "move_cap", "resignation", "time", "forfeit")}
