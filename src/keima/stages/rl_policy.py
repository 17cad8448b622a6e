"""The rl-policy stage, which improves the SL network by playing it against its earlier versions."""

from keima.arena.ratings import cross_table, win_rate
from keima.arena.schedule import count_distinct, make_openings, play_schedule, schedule
from keima.base.progress import is_main_process
from keima.go import Game
from keima.networks.inference import NetworkEvaluator
from keima.networks.model_files import describe
from keima.networks.networks import PolicyNetwork, ValueNetwork
from keima.players.policy import PolicyPlayer
from keima.stages.job import Job, Metrics
from keima.training.fit import fit
from keima.training.gae import GaeModule
from keima.training.reinforce import ReinforceModule
from keima.training.textbook import ActorCriticModule, QModule

MODULES = {
    "reinforce": ReinforceModule,
    "actor-critic": ActorCriticModule,
    "q-learning": QModule,
    "gae": GaeModule,
}
_OPENING_MOVES = 4


def run(job: Job) -> Metrics | None:
    recipe, settings = job.recipe, job.recipe.rl_policy
    size = describe(job.inputs["sl-policy"]).size
    network = PolicyNetwork.load(job.inputs.get("start", job.inputs["sl-policy"]), size)
    baseline = ValueNetwork.load(job.inputs["baseline"], size) if settings.baseline else None
    module = MODULES[settings.used_method](
        network, baseline, recipe.komi, settings, recipe.resources, recipe.seed
    )
    updates = settings.updates  # the curves count iterations, and not optimiser steps
    curves = fit(module, job.work, lambda step, figures: job.log(step // updates, figures))
    if not is_main_process():
        return None

    network = module.policy()
    network.annotate(komi=recipe.komi, **job.origin("sl-policy"))
    network.save(job.out)
    job.write_curves([point | {"step": point["step"] // updates} for point in curves])
    rl, sl = (
        module.evaluator(network),
        module.evaluator(PolicyNetwork.load(job.inputs["sl-policy"])),
    )
    # A sharper softmax alone wins sampled games, so the top moves are compared too.
    return {"sampling": _match(job, rl, sl, 1.0), "top_move": _match(job, rl, sl, 0.0)}


def _match(job: Job, rl: NetworkEvaluator, sl: NetworkEvaluator, temperature: float) -> Metrics:
    recipe, size = job.recipe, rl.description.size
    players = {"rl": PolicyPlayer(rl, temperature), "sl": PolicyPlayer(sl, temperature)}
    openings = make_openings(recipe.rl_policy.test_openings, _OPENING_MOVES, size, recipe.seed)
    scheduled_games = schedule(list(players), openings)
    records = play_schedule(scheduled_games, players, Game(size, recipe.komi), recipe.seed)
    rate = win_rate(cross_table(records, list(players))[0, 1], len(records))
    return {
        "win_rate": rate.value,
        "low": rate.low,
        "high": rate.high,
        "games": len(records),
        "distinct_games": count_distinct(records),
    }
