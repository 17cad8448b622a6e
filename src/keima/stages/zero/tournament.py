"""tournament: some generations play fresh games against each other and against fixed anchors."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from keima.arena.matches import Fixture, fixtures_for, neighbours, play_fixtures
from keima.arena.openings import make_openings
from keima.arena.standings import sims_text
from keima.data.store import StoredGame
from keima.go import Game
from keima.players.zero import ZeroPlayer
from keima.stages.blocks import play_blocks
from keima.stages.job import Job, Metrics
from keima.stages.rating import anchor_budgets, anchor_players, publish_standings
from keima.stages.zero.judges import load_judge
from keima.stages.zero.lineage import Lineage


def run(job: Job) -> Metrics | None:
    recipe, settings = job.recipe, job.recipe.zero_tournament
    models = _rated_models(job)
    pairings = neighbours(list(models), settings.reach) + neighbours(settings.anchors, 1)
    pairings += [(name, anchor) for name in models for anchor in settings.anchors]
    openings = make_openings(
        settings.openings, settings.opening_moves, recipe.zero.size, recipe.seed
    )
    fixtures = fixtures_for(pairings, openings)
    play = partial(_play, job.portable(), models, fixtures)
    parts = play_blocks(job, len(fixtures), settings.games_per_block, play)
    if job.shard:
        return None

    budgets = dict.fromkeys(models, sims_text(settings.simulations))
    budgets |= {name: anchor_budgets(settings)[name] for name in settings.anchors}
    return publish_standings(parts, budgets, job.out)


def _rated_models(job: Job) -> dict[str, Path]:
    """Latest first. The first and the best generation are always among them."""
    blocks = [Lineage.load(folder) for folder in job.inputs.values()]
    models = {number: path for block in blocks for number, path in block.models.items()}
    spread = np.linspace(1, blocks[-1].generation, job.recipe.zero_tournament.generations)
    numbers = {*spread.round().astype(int).tolist(), blocks[-1].best_generation}
    numbers |= {0} if job.recipe.zero.start == "archives" else set()
    return {f"gen-{number}": models[number] for number in sorted(numbers, reverse=True)}


def _play(
    job: Job, models: dict[str, Path], schedule: Sequence[Fixture], numbers: range
) -> list[StoredGame]:
    recipe, settings = job.recipe, job.recipe.zero_tournament
    search = recipe.zero.search.model_copy(update={"simulations": settings.simulations})
    players = anchor_players(settings)
    players |= {name: ZeroPlayer(load_judge(job, model), search) for name, model in models.items()}
    fixtures, board = [schedule[n] for n in numbers], Game(recipe.zero.size, recipe.komi)
    records = play_fixtures(fixtures, players, board, recipe.seed)
    return [StoredGame(record, "tournament", "test") for record in records]
