"""Playing a tournament and rating its players, for the tournament stage of every kind of run."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from keima.arena.schedule import ScheduledGame, make_openings, play_schedule, schedule_pairings
from keima.arena.settings import PoolSettings
from keima.arena.standings import sims_text, tabulate, write_game
from keima.data.store import StoredGame, read_part
from keima.games import find_game
from keima.players.parsing import make_player
from keima.players.spec import PlayerSpec
from keima.stages.blocks import play_blocks
from keima.stages.job import Job, Metrics


def pool_player(job: Job, settings: PoolSettings, kind: str, keys: Mapping[str, Any]) -> PlayerSpec:
    """Return a tournament's player, from its name `kind` and its KEY=VALUE options `keys`.

    It is built as the command `keima match` would build it, on the job's device. `settings` gives
    the number of simulations for `uct`, and the level for `gnugo`.
    """
    anchors = {
        "uct": {"sims": settings.uct_simulations},
        "gnugo": {"level": settings.gnugo_level},
    }
    resources = job.recipe.resources
    defaults = {"devices": resources.device, "precision": resources.precision}
    return make_player(kind, anchors.get(kind, {}) | dict(keys), defaults)


def rate(
    job: Job,
    settings: PoolSettings,
    specs: Mapping[str, PlayerSpec],
    pairings: Sequence[tuple[str, str]],
    size: int,
) -> Metrics | None:
    """Play a tournament between the pairs of players, and write its games and its standings.

    The last player in `specs` is rated 0. The result has the ratings and the numbers of games. It
    is None if the job is a shard, which only plays its share of the games.
    """
    game = job.recipe.zero.spec.name
    openings = make_openings(settings.openings, settings.opening_moves, size, job.recipe.seed, game)
    schedule = schedule_pairings(pairings, openings)
    play = partial(play_scheduled, job.portable(), specs, size, schedule)
    parts = play_blocks(job, len(schedule), settings.games_per_block, play)
    if job.shard:
        return None

    records = [stored.record for part in parts for stored in read_part(part)]
    for number, record in enumerate(records):
        write_game(record, job.out, f"{number:05}-{record.black}-{record.white}")
    budgets = {name: sims_text(spec.settings.sims or 0) for name, spec in specs.items()}
    if "gnugo" in budgets:
        budgets["gnugo"] = f"level {settings.gnugo_level}"
    standings = tabulate(records, budgets)
    standings.save(job.out)
    return {
        "elo": standings.ratings(),
        "games": standings.games,
        "distinct_games": standings.distinct_games,
    }


def play_scheduled(
    job: Job,
    specs: Mapping[str, PlayerSpec],
    size: int,
    schedule: Sequence[ScheduledGame],
    numbers: range,
) -> list[StoredGame]:
    """Play the games of a schedule that have these numbers, in one batch."""
    game, chosen = job.recipe.zero.spec.name, [schedule[number] for number in numbers]
    names = {name for each in chosen for name in (each.black, each.white)}
    players = {name: specs[name].player(game) for name in names}
    start = find_game(game).new_state(size, job.recipe.komi)
    records = play_schedule(chosen, players, start, job.recipe.seed, game)
    return [StoredGame(record, "tournament", "test") for record in records]
