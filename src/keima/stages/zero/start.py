"""The zero-start stage, which trains a Zero network on archived games before self-play starts.

The AlphaGo Zero paper trained a network on human games in this way, to compare with self-play.
"""

from keima.base.errors import KeimaError
from keima.data.positions import PositionDataset
from keima.networks.zero import ZeroNetwork
from keima.stages.job import Job, Metrics
from keima.stages.trainer import move_accuracy, train_and_save
from keima.training.zero import ZeroModule


def prepare(job: Job) -> tuple[PositionDataset, PositionDataset]:
    zero = job.recipe.zero
    train = job.positions("ingest", "train", zero.network.learns_ownership, job.recipe.komi)
    if train.size != zero.size:
        raise KeimaError(f"The games are {train.size}x{train.size}. Set zero.size to that.")
    return train, job.positions("ingest", "test")


def run(job: Job) -> Metrics | None:
    recipe, zero, settings = job.recipe, job.recipe.zero, job.recipe.zero_start
    train, test = prepare(job)
    network = ZeroNetwork.new(zero.network, zero.size, recipe.komi, recipe.seed)
    module = ZeroModule(network, train, zero.symmetries, settings, recipe.resources, recipe.seed)
    if not train_and_save(job, module, **job.origin("ingest")):
        return None
    return {"test": move_accuracy(module.evaluator(network), test, settings.test_positions)}
