"""The value stage, which trains the value network to predict who wins."""

import torch

from keima.base.progress import note
from keima.data.positions import PositionDataset
from keima.networks.accuracy import summarise_values, value_scores
from keima.networks.model_files import describe
from keima.networks.networks import PolicyNetwork, ValueNetwork
from keima.stages.job import Job, Metrics
from keima.stages.trainer import splits, train_and_save
from keima.training.supervised import ValueModule


def prepare(job: Job) -> tuple[list[PositionDataset], list[tuple[PositionDataset, int]]]:
    """Build the value network's datasets, and return two lists.

    The first has the training, validation and test positions of the self-play games. The second has
    the datasets to train on, each with the number of positions that it gives to a batch.
    """
    return splits(job, "value-games"), _sources(job)


def run(job: Job) -> Metrics | None:
    recipe, settings = job.recipe, job.recipe.value
    (train, validation, test), sources = prepare(job)
    network = _first_network(job, train.size)
    module = ValueModule(network, sources, validation, settings, recipe.resources, recipe.seed)
    if not train_and_save(job, module, komi=recipe.komi, **job.origin("value-games")):
        return None

    value, count = module.evaluator(network), len(test.spread(settings.test_positions))
    return {
        name: summarise_values(value_scores(value, positions.samples(positions.spread(count))))
        for name, positions in (("train", train), ("test", test))
    }


def _first_network(job: Job, size: int) -> ValueNetwork:
    if start := job.inputs.get("start"):
        return ValueNetwork.load(start, size)
    settings, policy = job.recipe.value, PolicyNetwork.load(job.inputs["sl-policy"], size)
    torch.manual_seed(job.recipe.seed)
    network = ValueNetwork.shaped_like(policy, settings.head, job.recipe.komi)
    if settings.start == "sl":
        network.copy_trunk(policy)
    return network


def _sources(job: Job) -> list[tuple[PositionDataset, int]]:
    settings, komi = job.recipe.value, job.recipe.komi
    head = describe(start).head if (start := job.inputs.get("start")) else settings.head
    owners = head == "territory"
    self_play = job.positions("value-games", "train", owners)
    if count := int(settings.batch_size * settings.archive_share):
        if archives := PositionDataset(
            job.store("ingest"), job.work / "ingest", "train", komi, owners
        ):
            return [(self_play, settings.batch_size - count), (archives, count)]
        note(f"  the archives hold no even game with a komi near {komi:g}; using self-play alone")
    return [(self_play, settings.batch_size)]
