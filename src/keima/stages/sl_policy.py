"""The sl-policy stage, which trains the policy network to predict the archives' moves."""

import torch

from keima.base.progress import is_main_process
from keima.data.positions import PositionDataset
from keima.networks.accuracy import move_scores, summarise_moves
from keima.networks.networks import PolicyNetwork
from keima.stages.job import Job, Metrics
from keima.training.fit import fit
from keima.training.supervised import PolicyModule


def prepare(job: Job) -> list[PositionDataset]:
    return [job.positions("ingest", split) for split in ("train", "validation", "test")]


def run(job: Job) -> Metrics | None:
    recipe, settings = job.recipe, job.recipe.sl_policy
    train, validation, test = prepare(job)
    torch.manual_seed(recipe.seed)
    if start := job.inputs.get("start"):
        network = PolicyNetwork.load(start, train.size)
    else:
        network = PolicyNetwork.new(settings.network, train.size)
    network.annotate(komi=None, **job.origin("ingest"))
    sources = [(train, settings.batch_size)]
    module = PolicyModule(network, sources, validation, settings, recipe.resources, recipe.seed)
    curves = fit(module, job.work, job.log)
    if not is_main_process():
        return None

    network.save(job.out)
    job.write_curves(curves)
    tested = test.spread(settings.test_positions)
    scores = move_scores(module.evaluator(network), test.samples(tested, "testing"))
    return {"test": {**summarise_moves(scores), "positions": len(tested)}}
