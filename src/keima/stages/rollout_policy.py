"""The rollout-policy stage, which trains the pattern-based rollout policy and tree policy.

It first collects the patterns that occur most often among the moves of the archived games.
"""

from keima.networks.rollout import Patterns, RolloutPolicy
from keima.stages.job import Job, Metrics
from keima.stages.trainer import move_accuracy, splits, train_and_save
from keima.training.patterns import PatternModule

prepare = splits


def run(job: Job) -> Metrics | None:
    recipe, settings = job.recipe, job.recipe.rollout_policy
    train, validation, test = prepare(job)
    if folder := job.inputs.get("start"):
        start = RolloutPolicy.load(folder, train.size)
    else:
        samples = train.samples(train.spread(settings.mining_positions), "mining patterns")
        mined = Patterns.mine(samples, settings.patterns.model_dump(), settings.least_count)
        start = RolloutPolicy.uniform(mined)
    module = PatternModule(start, train, validation, settings, recipe.resources, recipe.seed)
    if not train_and_save(job, module, **job.origin("ingest")):
        return None

    policy = module.policy()
    rollout = move_accuracy(policy.policy, test, settings.test_positions)
    tree = move_accuracy(policy.tree_policy, test, settings.test_positions)
    return {
        "test": rollout | {"tree_top1": tree["top1"]},
        "patterns": {kind: len(keys) for kind, keys in start.patterns.keys.items()},
    }
