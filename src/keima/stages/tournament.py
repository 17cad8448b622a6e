"""tournament: the variants play each other and are rated."""

from collections.abc import Sequence
from functools import partial

from keima.arena.schedule import ScheduledGame, make_openings, play_schedule, schedule
from keima.arena.standings import sims_text
from keima.data.store import StoredGame
from keima.go import Game
from keima.networks.model_files import describe
from keima.players.player import Player
from keima.players.variants import Models
from keima.stages.blocks import play_blocks
from keima.stages.job import Job, Metrics
from keima.stages.rating import anchor_budgets, anchor_players, publish_standings


def run(job: Job) -> Metrics | None:
    settings = job.recipe.tournament
    size = describe(job.inputs["sl-policy"]).size
    openings = make_openings(settings.openings, settings.opening_moves, size, job.recipe.seed)
    scheduled_games = schedule(settings.players, openings, settings.reach)
    play = partial(_play, job.portable(), size, scheduled_games)
    parts = play_blocks(job, len(scheduled_games), settings.games_per_block, play)
    if job.shard:
        return None

    return publish_standings(parts, _budgets(job), job.out)


def _play(
    job: Job, size: int, schedule: Sequence[ScheduledGame], numbers: range
) -> list[StoredGame]:
    recipe, settings = job.recipe, job.recipe.tournament
    models = Models(job.inputs["sl-policy"].parent, size, recipe.resources)
    anchors = anchor_players(settings)
    players: dict[str, Player] = {
        n: anchors.get(n) or models.player(n, recipe.search) for n in settings.players
    }
    scheduled_games = [schedule[number] for number in numbers]
    records = play_schedule(scheduled_games, players, Game(size, recipe.komi), recipe.seed)
    return [StoredGame(record, "tournament", "test") for record in records]


def _budgets(job: Job) -> dict[str, str]:
    settings, search = job.recipe.tournament, sims_text(job.recipe.search.simulations)
    others = dict.fromkeys(("p", "rl", "q"), "") | anchor_budgets(settings)
    return {name: others.get(name, search) for name in settings.players}
