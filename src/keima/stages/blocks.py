"""Games played in fixed blocks.

A network's output can differ in its last bits with the batch that it is in. A block always holds
the same games and runs on one thread, so neither workers nor shards nor a restart change a game.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch

from keima.base.files import staged
from keima.base.progress import progress
from keima.base.workers import map_in_order
from keima.data.store import StoredGame, write_part
from keima.stages.job import Job

Play = Callable[[range], Sequence[StoredGame]]
"""Plays the games with these numbers. It is sent to other processes."""


def play_blocks(job: Job, games: int, games_per_block: int, play: Play) -> list[Path]:
    """Play the job's blocks that the work folder lacks, and return the parts of all its blocks."""
    blocks = [range(games)[n : n + games_per_block] for n in range(0, games, games_per_block)]
    if job.shard:
        blocks = blocks[job.shard[0] :: job.shard[1]]
    missing = [block for block in blocks if not _part(job.work, block).exists()]
    total = sum(map(len, blocks))
    with progress("playing", total, total - sum(map(len, missing))) as advance:
        workers = job.recipe.resources.core_count()
        for played in map_in_order(partial(_play_block, play, job.work), missing, workers):
            advance(played)
    return [_part(job.work, block) for block in blocks]


def _part(folder: Path, block: range) -> Path:
    return folder / f"games-{block.start}-{block.stop}.parquet"


def _play_block(play: Play, folder: Path, block: range) -> int:
    torch.set_num_threads(1)
    with staged(_part(folder, block)) as draft:
        write_part(draft, play(block))
    return len(block)
