"""Who plays whom, and the games themselves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keima.base.seeds import stream
from keima.go.record import Record
from keima.go.symmetry import canonical
from keima.players.player import G, Player, play_out, seats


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
    fixtures: Sequence[Fixture],
    players: Mapping[str, Player[G]],
    start: G,
    seed: int,
    record_of: Callable[[Any, str, str], Record] = Record.of,
) -> list[Record]:
    """`start` is a game with no moves, which gives the rules to play under."""
    games = [start.after(fixture.opening) for fixture in fixtures]
    play_out(
        games,
        [seats(players[fixture.black], players[fixture.white]) for fixture in fixtures],
        [stream(seed, "match game", fixture.number) for fixture in fixtures],
    )
    return [record_of(game, f.black, f.white) for game, f in zip(games, fixtures, strict=True)]


def count_distinct(records: Sequence[Record]) -> int:
    """Games between the same players with the same moves, up to symmetry, count once."""

    def moves(record: Record) -> tuple[int, ...]:
        return canonical(record.actions, record.size) if record.game == "go" else record.actions

    return len({(r.black, r.white, moves(r)) for r in records})
