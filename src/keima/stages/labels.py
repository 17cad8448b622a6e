"""The labels stage of distillation, in which a teacher model labels many positions.

The labels are the policy, the ownership, the score and the winning chance.
"""

import math
import shlex
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from keima._native.shuffle import draw
from keima.base.errors import KeimaError
from keima.base.seeds import stream
from keima.data.labels import labelled_position
from keima.data.store import GameStore, Split, StoredGame, gather
from keima.go import Game
from keima.go.symmetry import SYMMETRIES
from keima.networks.hardware import Hardware
from keima.networks.torch_backend import network_evaluator
from keima.players.analysis.positions import Analyser
from keima.players.analysis.teacher import label_positions
from keima.players.parsing import make_player
from keima.players.spec import PlayerSpec
from keima.stages.blocks import play_blocks
from keima.stages.job import Job, Metrics
from keima.stages.policy_value_games import load_for_any_board
from keima.training.selfplay.positions_to_label import PositionSampler, with_komi


def prepare(job: Job) -> None:
    """Build the caches of the archived games' positions before the labelling starts.

    If the stage is divided among several jobs, they then need not wait for the caches.
    """
    job.positions("ingest", "train")
    job.positions("ingest", "validation")


def run(job: Job) -> Metrics | None:
    """Label the positions, and store them in a folder for each board size, such as `19x19`."""
    settings, main = job.recipe.labels, job.store("ingest").size
    own = model.only_size if (model := _teacher(job).model) else None
    if own and {main, *_other_sizes(job, main)} != {own}:
        raise KeimaError(
            f"The teacher knows only {own}x{own}. "
            "Use games of that size, and set labels.other_sizes to []."
        )
    label = partial(_label_block, job.portable(), main)
    parts = play_blocks(job, settings.positions, settings.positions_per_block, label, "labelling")
    if job.shard:
        return None

    by_size = defaultdict[int, list[Path]](list)
    for block, part in enumerate(parts):
        by_size[_size_of_block(job, main, block)].append(part)
    metrics = {}
    for size, own_parts in by_size.items():
        gather(folder := job.out / f"{size}x{size}", own_parts, size)
        tables = GameStore(folder).tables(["source"])
        metrics[folder.name] = Counter(name for t in tables for name in t["source"].to_pylist())
    return metrics


def _other_sizes(job: Job, main: int) -> list[int]:
    settings = job.recipe.labels
    return [size for size in settings.other_sizes if size != main and settings.other_sizes_share]


def _size_of_block(job: Job, main: int, block: int) -> int:
    """Return the board size of the block of positions that has the index `block`.

    Positions are labelled in blocks, each of one board size. The first block has the size `main`,
    which is that of the archives. Blocks of the other sizes are spread evenly among the rest.
    """
    others, share = _other_sizes(job, main), job.recipe.labels.other_sizes_share
    earlier = math.floor(block * share)
    if others and math.floor((block + 1) * share) > earlier:
        return others[earlier % len(others)]
    return main


def _teacher(job: Job) -> PlayerSpec:
    """Return the description of the player that labels positions. No model is loaded yet."""
    folder, resources = job.inputs["teacher"].absolute(), job.recipe.resources
    if command := job.recipe.labels.engine:
        command = command.replace("{teacher}", shlex.quote(str(folder)))
        return make_player("alphago", {"engine": command}, {})
    defaults = {"devices": resources.device, "precision": resources.precision}
    return make_player("alphago", {"from": folder}, defaults)


def _label_block(job: Job, main: int, numbers: range) -> list[StoredGame]:
    size = _size_of_block(job, main, numbers.start // job.recipe.labels.positions_per_block)
    teacher, stored = Analyser.of(_teacher(job), size), []
    for source, games in _choose_positions(job, size, size == main, numbers).items():
        split: Split = "validation" if source == "validation" else "train"
        if teacher.only_komi is not None:  # its value would be wrong at any other
            games = [with_komi(game, teacher.only_komi) for game in games]
        labels = label_positions(teacher, games, job.recipe.labels.teacher_simulations)
        stored += [
            labelled_position(game, source, split, **vars(label))
            for game, label in zip(games, labels, strict=True)
        ]
    return stored


def _choose_positions(
    job: Job, size: int, has_archives: bool, numbers: range
) -> dict[str, list[Game]]:
    """Choose the positions of one block to label, about one for each of `numbers`.

    They are grouped by where they come from, with keys such as "archives" and "own_games".
    """
    recipe, settings = job.recipe, job.recipe.labels
    network = load_for_any_board(job.inputs["student"], "labels.student")
    hardware = Hardware.for_play(recipe.resources)
    student = network_evaluator(network, hardware, SYMMETRIES, fill_eyes=False)
    sampler = PositionSampler(student, settings, stream(recipe.seed, "labels", numbers.start))

    held_out = math.ceil(len(numbers) * settings.validation_share) if has_archives else 0
    to_train = len(numbers) - held_out
    leaves, siblings = int(to_train * settings.leaf_share), int(to_train * settings.sibling_share)
    from_games = to_train - leaves - siblings
    archived = round(from_games * settings.archive_share) if has_archives else 0

    archive = sampler.with_fair_komi(_from_archives(job, "train", numbers.start, archived))
    own = sampler.with_fair_komi(sampler.own_positions(from_games - archived, size, recipe.komi))
    roots = [game for game in (*archive, *own) if not game.is_over]
    training = {
        "archives": archive,
        "own_games": own,
        "leaves": sampler.leaves(leaves, roots),
        "siblings": sampler.siblings(siblings, roots),
    }
    validation = _from_archives(job, "validation", numbers.start, held_out)
    return {"validation": validation} | {
        source: sampler.with_setups(games) for source, games in training.items()
    }


def _from_archives(job: Job, split: Split, first: int, count: int) -> list[Game]:
    """Return `count` positions of the archived games, from index `first` of a shuffled split.

    Each block of positions to label passes a different `first`, and so gets other positions.
    """
    if not count:
        return []
    positions = job.positions("ingest", split)
    indices, _ = draw(np.arange(first, first + count), len(positions), job.recipe.seed)
    return positions.take(indices).games
