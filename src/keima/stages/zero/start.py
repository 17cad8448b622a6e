"""The zero-start stage, which trains the network on the archives, as in the paper's comparison."""

from keima.base.errors import KeimaError
from keima.base.progress import is_main_process
from keima.data.positions import PositionDataset
from keima.networks.accuracy import move_scores, summarise_moves
from keima.networks.zero import ZeroNetwork
from keima.stages.job import Job, Metrics
from keima.training.fit import fit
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
    curves = fit(module, job.work, job.log)
    if not is_main_process():
        return None

    network.annotate(**job.origin("ingest"))
    network.save(job.out)
    job.write_curves(curves)
    tested = test.spread(settings.test_positions)
    scores = move_scores(module.evaluator(network), test.samples(tested, "testing"))
    return {"test": {**summarise_moves(scores), "positions": len(tested)}}
