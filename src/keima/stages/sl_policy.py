"""The sl-policy stage, which trains the policy network to predict the archives' moves."""

import torch

from keima.networks.networks import PolicyNetwork
from keima.stages.job import Job, Metrics
from keima.stages.trainer import move_accuracy, splits, train_and_save
from keima.training.supervised import PolicyModule

prepare = splits


def run(job: Job) -> Metrics | None:
    recipe, settings = job.recipe, job.recipe.sl_policy
    train, validation, test = prepare(job)
    torch.manual_seed(recipe.seed)
    if start := job.inputs.get("start"):
        network = PolicyNetwork.load(start, train.size)
    else:
        network = PolicyNetwork.new(settings.network, train.size)
    sources = [(train, settings.batch_size)]
    module = PolicyModule(network, sources, validation, settings, recipe.resources, recipe.seed)
    if not train_and_save(job, module, komi=None, **job.origin("ingest")):
        return None
    return {"test": move_accuracy(module.evaluator(network), test, settings.test_positions)}
