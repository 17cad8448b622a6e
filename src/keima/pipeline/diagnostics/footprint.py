"""Estimates of the memory and disk space that each stage needs, based on measured sizes."""

import math
from dataclasses import dataclass
from pathlib import Path

from keima._native.search import Rule, Tree
from keima.pipeline.diagnostics.machines import Machine, Machines
from keima.pipeline.diagnostics.sizes import Shape, Sizes, expanded_share
from keima.players.engine.settings import PRESETS, SEARCHERS
from keima.stages.recipe import Recipe
from keima.stages.table import Stage, stage_table
from keima.training.reinforce import chunk_size
from keima.training.settings import Optimisation

GIB = 2**30

# These sizes are in bytes. The size of the CUDA libraries is an estimate, not a measurement.
_STAGE_PROCESS, _WORKER_PROCESS, _READER_PROCESS, _CUDA_LIBRARIES = 560e6, 260e6, 90e6, 1.2e9
_NODE = Tree(Rule.PUCT, 0, 0, 0).memory
_GAME, _PIECE_STATE, _LABEL = 12e3, 5e3, 20e3
_STORED_LABEL_POINT, _CACHED_LABEL_POINT = 2.3, 2.5
_STORED_MOVE, _CACHED_MOVE, _CACHED_GAME, _CACHED_TARGET = 1.25, 2, 34, 6
_STORED_TARGET = {"puct": 3, "gumbel": 7}  # visit shares repeat, so they compress well
_KEPT_TREE = 2.3
"""The size of a self-play tree, as a multiple of the size of one search's tree.

It is larger because self-play keeps the subtree of the move that was played.
"""


@dataclass(frozen=True)
class Footprint:
    """The memory and disk space that one stage needs."""

    memory: float
    """The peak memory on each machine, in bytes.

    Memory-mapped caches are not counted, since the operating system can evict them.
    """
    disk: float
    """The bytes that the stage adds to the disk: its output, DVC's copy, and its work folder."""


def footprints(
    recipe: Recipe, machines: Machines, root: Path | None = None
) -> dict[str, Footprint]:
    """Return the footprint of each stage, by name.

    If `root` is given, the estimates use the size of the games in that workspace.
    """
    sizes, found = Sizes.of(recipe, root), {}
    for stage in stage_table(recipe):
        memory = _memory(sizes, stage, machines.of(stage))
        found[stage.name] = Footprint(memory, _disk(sizes, stage, machines.are_pods))
    return found


def _memory(sizes: Sizes, stage: Stage, machine: Machine) -> float:
    recipe, cuda = sizes.recipe, _CUDA_LIBRARIES * bool(machine.gpus)
    if stage.name == "ingest":
        return 2 * _READER_PROCESS + machine.cores * _READER_PROCESS + 8 * sizes.archive_positions
    if stage.name == "rollout-policy":
        mined = min(recipe.rollout_policy.mining_positions, sizes.archive_positions)
        return _STAGE_PROCESS + 100e6 + 80 * mined
    if stage.name == "ownership":  # each worker holds a part of the store, as Python objects
        return _STAGE_PROCESS + machine.cores * (_READER_PROCESS + 1e6 * sizes.board**2)
    if stage.name == "report":
        return _STAGE_PROCESS + 12 * sizes.trained_by(stage).parameters
    if stage.shards:
        main = _STAGE_PROCESS - 100e6  # without Lightning
        return main + _playing(sizes, stage, machine, machine.cores, cuda)
    ranks = machine.ranks * (_STAGE_PROCESS + cuda + _training(sizes, stage, machine))
    torchrun = _WORKER_PROCESS * (machine.count * machine.ranks > 1)
    loaders = recipe.resources.loader_workers * (stage.name != "rl-policy") * _WORKER_PROCESS
    if not stage.generations:
        return torchrun + ranks + machine.ranks * loaders
    workers = max(machine.cores // machine.ranks, 1)
    return (
        torchrun
        + ranks
        + machine.ranks * max(loaders, _playing(sizes, stage, machine, workers, cuda))
    )


def _training(sizes: Sizes, stage: Stage, machine: Machine) -> float:
    """Return the bytes that one rank needs for training.

    They hold the weights, the gradients, the optimiser's state, a checkpoint and a batch.
    """
    shape, settings = sizes.trained_by(stage), sizes.recipe.section(stage.training)
    batch, state = settings.batch_size / (machine.count * machine.ranks), 24.0 * shape.parameters
    if stage.name == "rl-policy":
        state += 8 * shape.parameters * (1 + settings.steps // settings.pool_every)
        state += _in_play(sizes, max(batch, 2 * settings.test_openings))
        batch = chunk_size(sizes.board, not machine.gpus)
    in_flight = 1 + 4 * sizes.recipe.resources.loader_workers
    inputs = batch * in_flight * (_GAME + 100 * sizes.board**2)
    return float(state + inputs + (0 if machine.gpus else 100e6 + 12 * batch * shape.activations))


def _playing(sizes: Sizes, stage: Stage, machine: Machine, workers: int, cuda: float) -> float:
    """Return the bytes that the workers need, each of which plays a block of games.

    A single worker runs in the stage's own process, so no extra process is counted for it.
    """
    recipe = sizes.recipe
    if stage.generations:
        games, block = recipe.zero.self_play.games, recipe.zero.self_play.games_per_block
        trees = _KEPT_TREE * _tree(sizes, recipe.zero.search.simulations)
        each = trees + sizes.self_play_length * (12 * sizes.legal_moves + 70 * sizes.target_moves)
    elif stage.name == "labels":
        games, block, each = recipe.labels.positions, recipe.labels.positions_per_block, _LABEL
    elif stage.name.endswith("value-games"):
        settings = recipe.section(stage.name.replace("-", "_"))
        games, block, each = settings.games, settings.games_per_block, 0
    else:
        games, block = sizes.tournament_games, sizes.pool.games_per_block
        each = max(_tournament_trees(sizes, name) for pair in sizes.pairings for name in pair)
    workers = min(workers, math.ceil(math.ceil(games / block) / (machine.count * machine.ranks)))
    block = min(block, games)
    networks = 4 * sizes.trained_by(stage).parameters * _loaded_networks(sizes, stage, machine)
    process = _WORKER_PROCESS + cuda if workers > 1 else cuda * stage.shards
    return workers * (process + networks + block * each + _in_play(sizes, block))


def _loaded_networks(sizes: Sizes, stage: Stage, machine: Machine) -> int:
    """Return how many copies of a network's weights a worker holds in main memory.

    On a CPU, the convolutions of the C++ core need four copies of their own.
    """
    if machine.gpus:
        return 3
    is_rating = stage.name == "tournament" and sizes.recipe.graph == "zero"
    return 6 * (sizes.recipe.zero_tournament.generations if is_rating else 3)


def _tournament_trees(sizes: Sizes, player: str) -> float:
    """Return the bytes of a player's search trees, averaged over the games of a block.

    Only one player searches at a time, and only in its share of the games.
    """
    search, share = sizes.recipe.search, min(3 * sizes.share_of_moves(player), 1)
    if player in ("zero", "uniform"):
        return share * _tree(sizes, sizes.recipe.zero_tournament.simulations)
    if player == "uct":
        expanded = expanded_share(int(PRESETS["uct"]["expansion_threshold"]))
        return share * _tree(sizes, sizes.pool.uct_simulations * expanded)
    if player in SEARCHERS:
        return share * _tree(sizes, search.simulations * expanded_share(search.expansion_threshold))
    return 0


def _tree(sizes: Sizes, expansions: float) -> float:
    return expansions * sizes.legal_moves * _NODE


def _in_play(sizes: Sizes, games: float) -> float:
    """Return the bytes of the games in progress, with their input planes and network outputs."""
    return games * (_GAME + 150 * sizes.board**2 if sizes.game == "go" else 40 * _PIECE_STATE)


def _disk(sizes: Sizes, stage: Stage, is_linked: bool) -> float:
    """Return the bytes that a stage adds to the disk.

    `is_linked` is True on a cluster's volume, where DVC's cache holds hard links to the outputs. In
    a local workspace, the cache holds copies.
    """
    recipe, copies = sizes.recipe, 1 if is_linked else 2
    archive_cache = 2.2 * _CACHED_MOVE * sizes.archive_positions
    if stage.generations:
        return _generations(sizes, stage, is_linked)
    if stage.name == "ingest":
        return (
            2 + is_linked
        ) * sizes.archive_bytes + copies * _STORED_MOVE * sizes.archive_positions
    if stage.name == "rollout-policy":
        patterns = min(
            sum(dict(recipe.rollout_policy.patterns).values()), sizes.archive_positions / 8
        )
        return archive_cache + (16 * copies + 24) * patterns
    if stage.name == "ownership":
        return (2 * copies - 1) * 2 * _STORED_MOVE * sizes.archive_positions
    labelled_points = recipe.labels.positions * sizes.board**2 * (recipe.graph == "distil")
    if stage.name == "labels":
        return archive_cache + (2 * copies - 1) * _STORED_LABEL_POINT * labelled_points
    if stage.name == "policy-value-games":
        return (2 * copies - 1) * _STORED_MOVE * sizes.board**2 * recipe.policy_value_games.games
    if stage.name == "tournament":
        return sizes.tournament_games * (4096 + 6 * sizes.game_length * copies)
    if stage.name == "report":
        return 150e3 * copies + 0.05 * archive_cache
    moves = recipe.value_games.games * (sizes.game_length + recipe.value_games.positions_per_game)
    if stage.name == "value-games":
        return (2 * copies - 1) * _STORED_MOVE * moves
    shape, settings = sizes.trained_by(stage), recipe.section(stage.training)
    files = 4 * shape.parameters * copies + _checkpoint(shape, settings)
    if stage.name == "rl-policy":
        return float(files + 4 * shape.parameters * (1 + settings.steps // settings.pool_every))
    if stage.name == "value":
        files += _CACHED_MOVE * moves + _CACHED_GAME * recipe.value_games.games
        return files + archive_cache * bool(recipe.value.archive_share) / 2
    return files + archive_cache + _CACHED_LABEL_POINT * labelled_points


def _generations(sizes: Sizes, stage: Stage, is_linked: bool) -> float:
    zero, count = sizes.recipe.zero, len(stage.generations)
    positions = zero.self_play.games * sizes.self_play_length
    targets = positions * zero.self_play.full_search_share * sizes.target_moves
    store = 8 * positions + _STORED_TARGET[zero.search.method] * targets
    model, checkpoint = 4 * sizes.zero.parameters, _checkpoint(sizes.zero, zero.training)
    disk = count * (store + model + checkpoint) + model + checkpoint
    if not is_linked:  # its output repeats the games that the next block trains on
        repeated = min(max(zero.window - 1 - count, 0), stage.generations[0] - 1)
        disk += 2 * count * (store + model) + repeated * store + checkpoint
    if stage.generations[-1] == sizes.recipe.generations:  # each block deletes its caches
        frame, game = 4, sizes.recipe.zero.spec
        if sizes.game != "go":
            frame = 18 + len(game.encoder("history").frame(game.new_state(sizes.board, 0)))
        cache = (8 + frame) * positions + _CACHED_TARGET * targets
        disk += min(zero.window, sizes.recipe.generations) * cache
    return disk


def _checkpoint(shape: Shape, settings: Optimisation) -> float:
    states = {"sgd": bool(settings.momentum), "muon": 1, "adamw": 2}[settings.optimizer]
    return 4.0 * shape.parameters * (1 + states)
