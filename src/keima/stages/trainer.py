"""The steps that every stage that trains a model takes: fit the model, save it, and test it."""

from typing import Any

from keima.base.progress import is_main_process
from keima.data.positions import PositionDataset
from keima.go import Game
from keima.networks.accuracy import move_scores, summarise_moves
from keima.networks.evaluator import Evaluator
from keima.stages.job import Job, Metrics
from keima.training.checkpoints import Curves
from keima.training.fit import fit
from keima.training.module import TrainingModule


def splits(job: Job, stage: str = "ingest") -> list[PositionDataset]:
    """Return the training, validation and test positions of the games that a stage stored."""
    return [job.positions(stage, split) for split in ("train", "validation", "test")]


def train_and_save(job: Job, module: TrainingModule, **description: Any) -> Curves | None:
    """Train a module, save its model and its learning curves, and return the curves.

    `description` is metadata that records how the model was trained, and is saved with it. If
    several processes train together, only the first saves and gets the curves back, and it goes on
    to test the model. The others get None.
    """
    per_step = module.updates_per_step
    curves = fit(module, job.work, lambda update, metrics: job.log(update // per_step, metrics))
    if not is_main_process():
        return None
    module.save(job.out, **description)
    job.write_curves([point | {"step": point["step"] // per_step} for point in curves])
    return curves


def move_accuracy(policy: Evaluator[Game], positions: PositionDataset, most: int | None) -> Metrics:
    """Return how well a policy predicts the moves of at most `most` evenly spaced positions."""
    tested = positions.spread(most)
    scores = move_scores(policy, positions.samples(tested, "testing"))
    return {**summarise_moves(scores), "positions": len(tested)}
