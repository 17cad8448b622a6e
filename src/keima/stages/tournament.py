"""tournament: the variants play each other and are rated."""

from collections.abc import Sequence
from functools import partial

from keima.arena.matches import Fixture, count_distinct, count_endings, play_fixtures, schedule
from keima.arena.openings import make_openings
from keima.arena.ratings import cross_table, fit_ratings
from keima.arena.standings import Standing, Standings
from keima.data.store import StoredGame, read_part
from keima.go import Game
from keima.go.record import Record
from keima.go.sgf import write_sgf
from keima.networks.model_files import describe
from keima.players.player import Player
from keima.players.searching import uct_player
from keima.players.variants import Models
from keima.stages.blocks import play_blocks
from keima.stages.job import Job, Metrics


def run(job: Job) -> Metrics | None:
    settings = job.recipe.tournament
    size = describe(job.inputs["sl-policy"]).size
    openings = make_openings(settings.openings, settings.opening_moves, size, job.recipe.seed)
    fixtures = schedule(settings.players, openings, settings.reach)
    play = partial(_play, job.portable(), size, fixtures)
    parts = play_blocks(job, len(fixtures), settings.games_per_block, play)
    if job.shard:
        return None

    records = [game.record for part in parts for game in read_part(part)]
    (job.out / "sgf").mkdir()
    for number, record in enumerate(records):
        path = job.out / "sgf" / f"{number:05}-{record.black}-{record.white}.sgf"
        path.write_text(write_sgf(record), encoding="utf-8")
    standings = _standings(job, records)
    standings.save(job.out)
    return {
        "elo": {row.player: row.elo for row in standings.rows},
        "games": standings.games,
        "distinct_games": standings.distinct_games,
    }


def _play(job: Job, size: int, schedule: Sequence[Fixture], numbers: range) -> list[StoredGame]:
    recipe = job.recipe
    models = Models(job.inputs["sl-policy"].parent, size, recipe.resources)
    players: dict[str, Player] = {
        name: uct_player(recipe.tournament.uct_simulations)
        if name == "uct"
        else models.player(name, recipe.search)
        for name in recipe.tournament.players
    }
    fixtures = [schedule[number] for number in numbers]
    records = play_fixtures(fixtures, players, Game(size, recipe.komi), recipe.seed)
    return [StoredGame(record, "tournament", "test") for record in records]


def _standings(job: Job, records: Sequence[Record]) -> Standings:
    names = job.recipe.tournament.players
    budgets = {"p": 0, "rl": 0, "uct": job.recipe.tournament.uct_simulations}
    points = cross_table(records, names)
    games = points + points.T
    rows = [
        Standing(
            player=name,
            elo=round(rating.value, 1),
            low=round(rating.low, 1),
            high=round(rating.high, 1),
            games=int(games[i].sum()),
            points=points[i].sum(),
            points_against={other: points[i, j] for j, other in enumerate(names) if games[i, j]},
            simulations=budgets.get(name, job.recipe.search.simulations),
        )
        for i, (name, rating) in enumerate(
            zip(names, fit_ratings(points, anchor=len(names) - 1), strict=True)
        )
    ]
    return Standings(
        size=records[0].size,
        komi=job.recipe.komi,
        anchor=names[-1],
        games=len(records),
        distinct_games=count_distinct(records),
        endings=count_endings(records),
        rows=sorted(rows, key=lambda row: -row.elo),
    )
