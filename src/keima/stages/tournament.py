"""tournament: the variants play each other and are rated."""

from collections.abc import Sequence
from functools import partial

from keima.arena.matches import Fixture, play_fixtures, schedule
from keima.arena.openings import make_openings
from keima.arena.standings import sims_text, tabulate
from keima.data.store import StoredGame, read_part
from keima.go import Game
from keima.go.sgf import write_sgf
from keima.networks.model_files import describe
from keima.players.gnugo import GnuGoPlayer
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
    standings = tabulate(records, _budgets(job))
    standings.save(job.out)
    return {
        "elo": {row.player: row.elo for row in standings.rows},
        "games": standings.games,
        "distinct_games": standings.distinct_games,
    }


def _play(job: Job, size: int, schedule: Sequence[Fixture], numbers: range) -> list[StoredGame]:
    recipe, settings = job.recipe, job.recipe.tournament
    models = Models(job.inputs["sl-policy"].parent, size, recipe.resources)
    anchors: dict[str, Player] = {
        "uct": uct_player(settings.uct_simulations),
        "gnugo": GnuGoPlayer(settings.gnugo_level),
    }
    players: dict[str, Player] = {
        n: anchors.get(n) or models.player(n, recipe.search) for n in settings.players
    }
    fixtures = [schedule[number] for number in numbers]
    records = play_fixtures(fixtures, players, Game(size, recipe.komi), recipe.seed)
    return [StoredGame(record, "tournament", "test") for record in records]


def _budgets(job: Job) -> dict[str, str]:
    settings, search = job.recipe.tournament, sims_text(job.recipe.search.simulations)
    others = {"p": "", "rl": "", "uct": sims_text(settings.uct_simulations)}
    others["gnugo"] = f"level {settings.gnugo_level}"
    return {name: others.get(name, search) for name in settings.players}
