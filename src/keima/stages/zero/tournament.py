"""tournament: some generations play fresh games against each other and against fixed anchors."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from keima.arena.schedule import ScheduledGame, neighbours, play_schedule, schedule_pairings
from keima.arena.standings import sims_text
from keima.data.store import StoredGame
from keima.games.records import record_of
from keima.go import Game
from keima.players.pieces import RandomMover, uniform_judge
from keima.players.player import Player
from keima.players.zero import ZeroPlayer
from keima.stages.blocks import play_blocks
from keima.stages.job import Job, Metrics
from keima.stages.rating import anchor_budgets, anchor_players, publish_standings
from keima.stages.zero import boards
from keima.stages.zero.judges import load_judge
from keima.stages.zero.loop_state import LoopState


def run(job: Job) -> Metrics | None:
    recipe, settings = job.recipe, job.recipe.zero_tournament
    models = _rated_models(job)
    pairings = neighbours(list(models), settings.reach) + neighbours(settings.anchors, 1)
    pairings += [(name, anchor) for name in models for anchor in settings.anchors]
    openings = boards.openings(recipe, settings.openings, settings.opening_moves, recipe.seed)
    scheduled_games = schedule_pairings(pairings, openings)
    play = partial(_play, job.portable(), models, scheduled_games)
    parts = play_blocks(job, len(scheduled_games), settings.games_per_block, play)
    if job.shard:
        return None

    searching, others = sims_text(settings.simulations), anchor_budgets(settings)
    budgets = {name: others.get(name, searching) for name in (*models, *settings.anchors)}
    return publish_standings(parts, budgets, job.out)


def _rated_models(job: Job) -> dict[str, Path]:
    """Latest first. The first and the best generation are always among them."""
    blocks = [LoopState.load(folder) for folder in job.inputs.values()]
    models = {number: path for block in blocks for number, path in block.models.items()}
    spread = np.linspace(1, blocks[-1].generation, job.recipe.zero_tournament.generations)
    numbers = {*spread.round().astype(int).tolist(), blocks[-1].best_generation}
    numbers |= {0} if job.recipe.zero.start == "archives" else set()
    return {f"gen-{number}": models[number] for number in sorted(numbers, reverse=True)}


def _play(
    job: Job, models: dict[str, Path], schedule: Sequence[ScheduledGame], numbers: range
) -> list[StoredGame]:
    recipe, settings = job.recipe, job.recipe.zero_tournament
    search = recipe.zero.search.model_copy(update={"simulations": settings.simulations})
    players: dict[str, Player[Any]]
    if recipe.zero.game == "go":
        players, board = anchor_players(settings), Game(recipe.zero.size, recipe.komi)
    else:
        players = {"random": RandomMover(), "uniform": ZeroPlayer(uniform_judge, search)}
        board = boards.match_start(recipe)
    players |= {name: ZeroPlayer(load_judge(job, model), search) for name, model in models.items()}
    records = play_schedule([schedule[n] for n in numbers], players, board, recipe.seed, record_of)
    return [StoredGame(record, "tournament", "test") for record in records]
