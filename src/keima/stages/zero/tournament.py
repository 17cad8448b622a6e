"""The Zero graph's tournament stage, in which some generations play each other and fixed anchors.

The ratings come from new games that are played for this purpose.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from keima.arena.schedule import (
    ScheduledGame,
    make_openings,
    neighbours,
    play_schedule,
    schedule_pairings,
)
from keima.arena.standings import sims_text
from keima.data.store import StoredGame
from keima.players.searching import SearchPlayer, uniform_evaluator
from keima.search.interface import Evaluators
from keima.stages.blocks import play_blocks
from keima.stages.job import Job, Metrics
from keima.stages.rating import anchor_budgets, anchor_players, publish_standings
from keima.stages.zero.loop_state import LoopState
from keima.stages.zero.networks import load_evaluator


def run(job: Job) -> Metrics | None:
    recipe, settings = job.recipe, job.recipe.zero_tournament
    models = _rated_models(job)
    pairings = neighbours(list(models), settings.reach) + neighbours(settings.anchors, 1)
    pairings += [(name, anchor) for name in models for anchor in settings.anchors]
    size, game = recipe.zero.board, recipe.zero.spec.name
    openings = make_openings(settings.openings, settings.opening_moves, size, recipe.seed, game)
    scheduled_games = schedule_pairings(pairings, openings)
    play = partial(_play, job.portable(), models, scheduled_games)
    parts = play_blocks(job, len(scheduled_games), settings.games_per_block, play)
    if job.shard:
        return None

    searching, others = sims_text(settings.simulations), anchor_budgets(settings)
    budgets = {name: others.get(name, searching) for name in (*models, *settings.anchors)}
    return publish_standings(parts, budgets, job.out)


def _rated_models(job: Job) -> dict[str, Path]:
    """Return the models to rate, latest first. They always include the first and the best."""
    blocks = [LoopState.load(folder) for folder in job.inputs.values()]
    models = {number: path for block in blocks for number, path in block.models.items()}
    spread = np.linspace(1, blocks[-1].generation, job.recipe.zero_tournament.generations)
    numbers = {*spread.round().astype(int).tolist(), blocks[-1].best_generation}
    numbers |= {0} if job.recipe.zero.start != "scratch" else set()
    return {f"gen-{number}": models[number] for number in sorted(numbers, reverse=True)}


def _play(
    job: Job, models: dict[str, Path], schedule: Sequence[ScheduledGame], numbers: range
) -> list[StoredGame]:
    recipe, settings = job.recipe, job.recipe.zero_tournament
    search = recipe.zero.search.model_copy(update={"simulations": settings.simulations})
    game = recipe.zero.spec
    networks: dict[str, Any] = {name: load_evaluator(recipe, path) for name, path in models.items()}
    players = anchor_players(settings, game) | {
        name: SearchPlayer(game, Evaluators.of(network), search)
        for name, network in (networks | {"uniform": uniform_evaluator(game)}).items()
    }
    start, chosen = game.new_state(recipe.zero.board, recipe.komi), [schedule[n] for n in numbers]
    records = play_schedule(chosen, players, start, recipe.seed, game.name)
    return [StoredGame(record, "tournament", "test") for record in records]
