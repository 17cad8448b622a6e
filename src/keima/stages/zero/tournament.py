"""The tournament stage of a Zero run, which rates the networks of some of its generations.

The networks play each other and fixed opponents, such as a random player. The ratings come only
from these new games.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from keima.arena.schedule import neighbours
from keima.models.resolve import StoredModel
from keima.stages.job import Job, Metrics
from keima.stages.rating import pool_player, rate
from keima.stages.zero.loop_state import LoopState


def run(job: Job) -> Metrics | None:
    settings, search = job.recipe.zero_tournament, job.recipe.zero.search.model_dump()
    specs = {}
    for name, folder in _rated_models(job).items():
        keys = {"from": StoredModel(name, folder, search), "sims": settings.simulations}
        specs[name] = searcher = pool_player(job, settings, "zero", keys)
    pairings = neighbours(list(specs), settings.reach) + neighbours(settings.anchors, 1)
    pairings += [(name, anchor) for name in specs for anchor in settings.anchors]
    for name in settings.anchors:
        if name == "uniform":  # the generations' own search, with no network
            specs[name] = replace(searcher, kind=name, model=None)
        else:
            specs[name] = pool_player(job, settings, name, {})
    return rate(job, settings, specs, pairings, job.recipe.zero.board)


def _rated_models(job: Job) -> dict[str, Path]:
    """Return the folders of the models to rate, latest first, keyed by names such as `gen-5`.

    They always include the first generation and the best one.
    """
    blocks = [LoopState.load(folder) for folder in job.inputs.values()]
    models = {number: path for block in blocks for number, path in block.models.items()}
    spread = np.linspace(1, blocks[-1].generation, job.recipe.zero_tournament.generations)
    numbers = {*spread.round().astype(int).tolist(), blocks[-1].best_generation}
    numbers |= {0} if job.recipe.zero.start != "scratch" else set()
    return {f"gen-{number}": models[number] for number in sorted(numbers, reverse=True)}
