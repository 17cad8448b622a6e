"""Who plays whom, and the games themselves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keima.base.seeds import stream
from keima.go.record import Record
from keima.go.symmetry import canonical
from keima.players.player import G, Player, play_out, seats


@dataclass(frozen=True)
class ScheduledGame:
    number: int
    """Seeds the game."""
    black: str
    white: str
    opening: tuple[int, ...]


def schedule(
    names: Sequence[str], openings: Sequence[tuple[int, ...]], reach: int | None = None
) -> list[ScheduledGame]:
    return schedule_pairings(neighbours(names, reach), openings)


def neighbours(names: Sequence[str], reach: int | None) -> list[tuple[str, str]]:
    """Each with the next so many, or with all."""
    return [
        (first, second)
        for place, first in enumerate(names, 1)
        for second in names[place : place + (reach or len(names))]
    ]


def schedule_pairings(
    pairings: Sequence[tuple[str, str]], openings: Sequence[tuple[int, ...]]
) -> list[ScheduledGame]:
    """Each pairing plays each opening with both colours. More openings only add to the end."""
    games = [
        (black, white, opening)
        for opening in openings
        for pairing in pairings
        for black, white in (pairing, pairing[::-1])
    ]
    return [ScheduledGame(number, *game) for number, game in enumerate(games)]


def play_schedule(
    scheduled_games: Sequence[ScheduledGame],
    players: Mapping[str, Player[G]],
    start: G,
    seed: int,
    record_of: Callable[[Any, str, str], Record] = Record.of,
) -> list[Record]:
    """`start` is a game with no moves, which gives the rules to play under."""
    games = [start.after(scheduled.opening) for scheduled in scheduled_games]
    play_out(
        games,
        [
            seats(players[scheduled.black], players[scheduled.white])
            for scheduled in scheduled_games
        ],
        [stream(seed, "match game", scheduled.number) for scheduled in scheduled_games],
    )
    return [
        record_of(game, f.black, f.white) for game, f in zip(games, scheduled_games, strict=True)
    ]


def count_distinct(records: Sequence[Record]) -> int:
    """Games between the same players with the same moves, up to symmetry, count once."""

    def moves(record: Record) -> tuple[int, ...]:
        return canonical(record.actions, record.size) if record.game == "go" else record.actions

    return len({(r.black, r.white, moves(r)) for r in records})
