"""Rough estimates of the memory and disk space that each stage needs.

They count only what grows with a run's settings: processes, networks, batches, search trees and
stored games. No stage is run, so they are quick enough for `keima doctor` and
`keima cluster check`.
"""

import math
from dataclasses import dataclass
from pathlib import Path

from keima._native.search import Rule, Tree
from keima.pipeline.diagnostics.machines import Machine, Machines
from keima.pipeline.diagnostics.sizes import Sizes
from keima.players.engine.settings import PRESETS
from keima.stages.recipe import Recipe
from keima.stages.table import Stage, stage_table
from keima.training.reinforce import chunk_size

# These sizes are in bytes. The size of the CUDA libraries is a guess, and the others were measured.
_STAGE_PROCESS, _WORKER_PROCESS, _READER_PROCESS, _CUDA_LIBRARIES = 560e6, 260e6, 90e6, 1.2e9
_NODE = Tree(Rule.PUCT, 0, 0, 0).memory
_GAME_IN_PLAY, _MINED_POSITION, _REPORT = 66e3, 80, 150e3
_STORED_MOVE, _CACHED_MOVE, _LABELLED_POINT = 1.25, 2, 2.4
_STORED_TARGET = {"puct": 3, "gumbel": 7}  # for each move; visit shares repeat, and compress well
_KEPT_TREE = 2.3
"""The size of a self-play search tree, as a multiple of the tree that one search builds.

It is larger than 1 because self-play keeps the subtree of the move that was played.
"""


@dataclass(frozen=True)
class Footprint:
    """The memory and disk space that one stage needs."""

    memory: float
    """The peak bytes of main memory on each machine.

    Memory-mapped cache files are not counted, since the operating system can evict them.
    """
    disk: float
    """The bytes that the stage adds to the disk.

    They are its output, DVC's copy of the output, and its checkpoints and caches.
    """


def footprints(
    recipe: Recipe, machines: Machines, root: Path | None = None
) -> dict[str, Footprint]:
    """Return the memory and disk space that each stage needs, by the stage's name.

    If `root` is given, the estimates use the size of the games in that workspace.
    """
    sizes, found = Sizes.of(recipe, root), {}
    copies = 1 if machines.are_pods else 3  # on a cluster's volume, the copies are hard links
    for stage in stage_table(recipe):
        memory = _memory(sizes, stage, machines.of(stage))
        found[stage.name] = Footprint(memory, _disk(sizes, stage, copies))
    return found


def _memory(sizes: Sizes, stage: Stage, machine: Machine) -> float:
    """Return the peak bytes of main memory that a stage needs on each of its machines."""
    recipe, network, ranks = sizes.recipe, sizes.trained_by(stage), machine.count * machine.ranks
    cuda = _CUDA_LIBRARIES if machine.gpus else 0
    own = _STAGE_PROCESS  # each rank's own process
    helpers = 0.0  # each rank's loaders, or its workers that play games
    if stage.name in ("ingest", "ownership"):
        helpers = machine.cores * (_READER_PROCESS if stage.name == "ingest" else _WORKER_PROCESS)
    elif stage.name == "rollout-policy":
        positions = min(recipe.rollout_policy.mining_positions, sizes.archive_positions)
        own += _MINED_POSITION * positions
    elif stage.network:
        batch = recipe.section(stage.training).batch_size / ranks
        own += cuda + 24 * network.parameters + batch * _GAME_IN_PLAY
        if stage.name == "rl-policy":
            own += 8 * network.parameters * recipe.rl_policy.steps / recipe.rl_policy.pool_every
            batch = chunk_size(sizes.board, on_cpu=True)
        own += 0 if machine.gpus else 12 * batch * network.activations
        helpers = recipe.resources.loader_workers * _WORKER_PROCESS
    if stage.shards or stage.generations:
        games, block = sizes.blocks(stage)
        workers = min(machine.cores_per_rank, math.ceil(games / block / ranks))
        in_play = min(block, games) * (_GAME_IN_PLAY + _tree_bytes(sizes, stage))
        is_rating = stage.name == "tournament" and recipe.graph == "zero"
        loaded = recipe.zero_tournament.generations if is_rating else 3
        weights = loaded * network.parameters * (4 if machine.gpus else 24)  # a CPU repacks them
        helpers = max(helpers, workers * (_WORKER_PROCESS + cuda + weights + in_play))
    return float(machine.ranks * (own + helpers))


def _tree_bytes(sizes: Sizes, stage: Stage) -> float:
    """Return the bytes of memory that search trees take for each game that a stage is playing."""
    recipe, expansions = sizes.recipe, 0.0
    if stage.generations:
        expansions = _KEPT_TREE * recipe.zero.search.simulations
    elif stage.name == "tournament":
        threshold = recipe.search.expansion_threshold if recipe.graph == "alphago" else 0
        expansions = sizes.tournament_simulations / (1 + threshold)
        if "uct" in sizes.players:
            uct = sizes.pool.uct_simulations / (1 + PRESETS["uct"]["expansion_threshold"])
            expansions = max(expansions, uct * 2 / len(sizes.players))  # it is in only some games
    return float(expansions * sizes.legal_moves * _NODE)


def _disk(sizes: Sizes, stage: Stage, copies: int) -> float:
    """Return the bytes that a stage adds to the disk, if its games are stored `copies` times."""
    recipe, disk = sizes.recipe, 0.0
    if stage.name == "report":
        return copies * _REPORT
    if stage.name in ("ingest", "ownership"):
        disk += 3 * sizes.archive_bytes + copies * _STORED_MOVE * sizes.archive_positions
    elif "ingest" in stage.after and (stage.training or stage.name == "labels"):
        disk += 2 * _CACHED_MOVE * sizes.archive_positions
    if stage.network:  # the model, and a checkpoint with the optimiser's state
        disk += 4 * sizes.trained_by(stage).parameters * (copies + 2)
    if stage.name == "labels":
        disk += (copies + 1) * _LABELLED_POINT * recipe.labels.positions * sizes.board**2
    elif stage.shards:
        disk += (copies * _STORED_MOVE + _CACHED_MOVE) * sizes.blocks(stage)[0] * sizes.game_length
    elif stage.generations:
        play, method = recipe.zero.self_play, recipe.zero.search.method
        targets = _STORED_TARGET[method] * play.full_search_share * sizes.target_moves
        store = play.games * sizes.self_play_length * (8 + targets)
        disk = len(stage.generations) * (disk + copies * store)
        if stage.generations[-1] == recipe.generations:  # each block deletes its caches
            disk += 2 * store * min(recipe.zero.window, recipe.generations)
    return disk
