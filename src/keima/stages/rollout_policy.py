"""The rollout-policy stage, which mines patterns and trains the rollout and tree policies."""

from keima.base.progress import is_main_process
from keima.data.positions import PositionDataset
from keima.networks.accuracy import move_scores, summarise_moves
from keima.networks.rollout import Patterns, RolloutPolicy
from keima.stages.job import Job, Metrics
from keima.training.fit import fit
from keima.training.patterns import PatternModule


def prepare(job: Job) -> list[PositionDataset]:
    return [job.positions("ingest", split) for split in ("train", "validation", "test")]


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
    curves = fit(module, job.work, job.log)
    if not is_main_process():
        return None

    policy = module.policy()
    policy.save(job.out, train.size, job.digests["ingest"], job.digests.get("start"))
    job.write_curves(curves)
    tested = test.spread(settings.test_positions)
    rollout = summarise_moves(move_scores(policy.policy, test.samples(tested)))
    tree = summarise_moves(move_scores(policy.tree_policy, test.samples(tested)))
    return {
        "test": {**rollout, "tree_top1": tree["top1"], "positions": len(tested)},
        "patterns": {kind: len(keys) for kind, keys in start.patterns.keys.items()},
    }
