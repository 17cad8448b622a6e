"""Schedules of games: who plays whom, from which random opening, and playing them in batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keima.base.seeds import stream
from keima.games import find_game
from keima.go.record import Record
from keima.players.player import G, Player, play_out, seats

_TRIES = 50


@dataclass(frozen=True)
class ScheduledGame:
    number: int
    """The game's index in the schedule, from which its random seed is derived."""
    black: str
    white: str
    opening: tuple[int, ...]


def make_openings(
    count: int, moves: int, size: int, seed: int, game: str = "go"
) -> list[tuple[int, ...]]:
    """Return `count` seeded random openings, so that games between deterministic players differ.

    No two are alike, unless too few distinct openings exist. Asking for more openings leaves the
    first ones unchanged.
    """
    spec, rng = find_game(game), stream(seed, "openings")
    openings, seen = [], set()
    for _ in range(count):
        for _ in range(_TRIES):
            if spec.canonical(opening := spec.opening(size, moves, rng), size) not in seen:
                break
        seen.add(spec.canonical(opening, size))
        openings.append(opening)
    return openings


def schedule(
    names: Sequence[str], openings: Sequence[tuple[int, ...]], reach: int | None = None
) -> list[ScheduledGame]:
    return schedule_pairings(neighbours(names, reach), openings)


def neighbours(names: Sequence[str], reach: int | None) -> list[tuple[str, str]]:
    """Pair each player with the next `reach` players in the list, or with all if it is None."""
    return [
        (first, second)
        for place, first in enumerate(names, 1)
        for second in names[place : place + (reach or len(names))]
    ]


def schedule_pairings(
    pairings: Sequence[tuple[str, str]], openings: Sequence[tuple[int, ...]]
) -> list[ScheduledGame]:
    """Return a schedule in which each pair of players plays each opening twice, swapping colours.

    Adding openings at the end only adds games at the end, so the earlier games keep their numbers.
    """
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
    game: str = "go",
) -> list[Record]:
    """Play the scheduled games in one batch, and return their records.

    `start` is a game with no moves, which gives the rules to play under.
    """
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
        find_game(game).record(state, each.black, each.white)
        for state, each in zip(games, scheduled_games, strict=True)
    ]


def count_distinct(records: Sequence[Record]) -> int:
    """Count the distinct games.

    Two games count as one if they have the same players and the same moves, even on a rotated or
    reflected board.
    """
    return len(
        {(r.black, r.white, find_game(r.game).canonical(r.actions, r.size)) for r in records}
    )
