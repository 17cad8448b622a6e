"""Playing a stage's games in blocks, each of which is a fixed range of game numbers.

A network's output can differ in its last bits with the batch that it is in. A block always holds
the same games and runs on one thread. The games therefore stay the same however many processes or
machines share the work, and after a restart.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch

from keima.base.files import atomic_write
from keima.base.progress import is_main_process, progress
from keima.base.workers import map_in_order
from keima.data.store import StoredGame, write_part
from keima.networks.hardware import game_workers
from keima.stages.job import Job
from keima.training.ranks import Ranks

Play = Callable[[range], Sequence[StoredGame]]
"""A function that plays the games with the given numbers. It must be picklable, for workers."""


def play_blocks(
    job: Job, games: int, games_per_block: int, play: Play, activity: str = "playing"
) -> list[Path]:
    """Play `games` games in blocks of `games_per_block`, and return the file of each block.

    A block whose file is already in the job's work folder is not played again. If the job is one
    shard of its stage, it plays and returns only its own share of the blocks. `activity` labels the
    progress bar.
    """
    blocks = _blocks(games, games_per_block)
    if job.shard:
        blocks = blocks[job.shard[0] :: job.shard[1]]
    _play_missing(blocks, job.work, play, game_workers(job.recipe.resources), activity)
    return [_part(job.work, block) for block in blocks]


def play_on_all_ranks(job: Job, games: int, games_per_block: int, play: Play) -> list[Path]:
    """Play `games` games in blocks, which the processes that torchrun started divide among them.

    Each process plays its own blocks, waits for the others, and returns the files of all the
    blocks.
    """
    blocks, ranks = _blocks(games, games_per_block), Ranks.from_environment()
    workers = game_workers(job.recipe.resources, ranks.on_this_node)
    _play_missing(blocks[ranks.share], job.work, play, workers)
    return [awaited(_part(job.work, block)) for block in blocks]


def by_first_rank(path: Path, make: Callable[[Path], object]) -> None:
    """Create the file or folder `path` by calling `make`, unless it exists already.

    If torchrun started several processes (ranks), only the first calls `make`, and the others wait
    until the path exists.
    """
    if is_main_process() and not path.exists():
        with atomic_write(path) as draft:
            make(draft)
    awaited(path)


def awaited(path: Path) -> Path:
    """Wait until another process has created the path, and return the path.

    This polls the file system, because a barrier of `torch.distributed` would time out. There is no
    timeout: if one process dies, torchrun or Kubeflow's TrainJob ends the others.
    """
    started = time.monotonic()
    while not path.exists():
        time.sleep(min(0.01 + (time.monotonic() - started) / 50, 5))
    return path


def _blocks(games: int, games_per_block: int) -> list[range]:
    return [range(games)[n : n + games_per_block] for n in range(0, games, games_per_block)]


def _play_missing(
    blocks: Sequence[range], folder: Path, play: Play, workers: int, activity: str = "playing"
) -> None:
    missing = [block for block in blocks if not _part(folder, block).exists()]
    if total := sum(map(len, blocks)):
        with progress(activity, total, total - sum(map(len, missing))) as advance:
            for played in map_in_order(partial(_play_block, play, folder), missing, workers):
                advance(played)


def _part(folder: Path, block: range) -> Path:
    return folder / f"games-{block.start}-{block.stop}.parquet"


def _play_block(play: Play, folder: Path, block: range) -> int:
    torch.set_num_threads(1)
    with atomic_write(_part(folder, block)) as draft:
        write_part(draft, play(block))
    return len(block)
