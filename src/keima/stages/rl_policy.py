"""The rl-policy stage, which improves the SL network by playing it against its earlier versions.

A policy whose moves are sampled wins more games merely by becoming more confident, and RL makes a
policy more confident in several ways. The stage's final test match removes that advantage: the RL
policy's logits are rescaled until its entropy equals the SL policy's.
"""

import numpy as np

from keima.arena.ratings import cross_table, win_rate
from keima.arena.schedule import count_distinct, make_openings, play_schedule, schedule
from keima.go import Game, sensible_moves
from keima.go.record import Record
from keima.networks.accuracy import entropies
from keima.networks.inference import NetworkEvaluator
from keima.networks.model_files import describe
from keima.networks.networks import PolicyNetwork, ValueNetwork
from keima.players.policy import PolicyPlayer
from keima.stages.job import Job, Metrics
from keima.stages.trainer import train_and_save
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
_CALIBRATION_OPENINGS, _CALIBRATION_STRIDE = 16, 5
_TEMPERATURES = np.geomspace(1 / 64, 64, 97)


def run(job: Job) -> Metrics | None:
    recipe, settings = job.recipe, job.recipe.rl_policy
    size = describe(job.inputs["sl-policy"]).size
    network = PolicyNetwork.load(job.inputs.get("start", job.inputs["sl-policy"]), size)
    baseline = ValueNetwork.load(job.inputs["baseline"], size) if settings.baseline else None
    module = MODULES[settings.method](
        network, baseline, recipe.komi, settings, recipe.resources, recipe.seed
    )
    if not train_and_save(job, module, komi=recipe.komi, **job.origin("sl-policy")):
        return None
    rl = module.evaluator(module.policy())
    sl = module.evaluator(PolicyNetwork.load(job.inputs["sl-policy"]))
    return rl_against_sl(rl, sl, recipe.komi, settings.test_openings, recipe.seed)


def rl_against_sl(
    rl: NetworkEvaluator, sl: NetworkEvaluator, komi: float, opening_count: int, seed: int
) -> Metrics:
    """Play two matches between the RL policy and the SL policy, and return RL's results.

    In the match "sampling", both sample their moves. RL samples at the temperature that gives it
    SL's mean entropy, so it cannot win merely by being more confident. In the match "top_move",
    both always play their most probable move.
    """
    start = Game(sl.description.size, komi)
    openings = make_openings(opening_count, _OPENING_MOVES, start.size, seed)

    def play(first: PolicyPlayer, second: PolicyPlayer, count: int) -> list[Record]:
        players = {"rl": first, "sl": second}
        return play_schedule(schedule(list(players), openings[:count]), players, start, seed)

    sl_games = play(PolicyPlayer(sl), PolicyPlayer(sl), _CALIBRATION_OPENINGS)
    temperature = _equal_entropy_temperature(rl, sl, sl_games)
    sampled = play(PolicyPlayer(rl, temperature), PolicyPlayer(sl), opening_count)
    top_moves = play(PolicyPlayer(rl, 0), PolicyPlayer(sl, 0), opening_count)
    return {
        "sampling": _result(sampled) | {"rl_temperature": temperature},
        "top_move": _result(top_moves),
    }


def _equal_entropy_temperature(
    rl: NetworkEvaluator, sl: NetworkEvaluator, records: list[Record]
) -> float:
    """Return the temperature at which the RL policy's mean entropy equals the SL policy's.

    The entropies are measured on positions from the games in `records`.
    """
    sl_entropy, rl_entropies = 0.0, np.zeros(len(_TEMPERATURES))
    for record in records:
        games = [record.replay(n) for n in range(0, len(record.actions), _CALIBRATION_STRIDE)]
        allowed = sensible_moves(games)
        sl_entropy += entropies(np.where(allowed, sl(games).policy, -np.inf)).sum()
        logits = np.where(allowed, rl(games).policy, -np.inf)
        rl_entropies += [entropies(logits / each).sum() for each in _TEMPERATURES]
    return float(np.interp(sl_entropy, rl_entropies, _TEMPERATURES))


def _result(records: list[Record]) -> Metrics:
    rate = win_rate(cross_table(records, ["rl", "sl"])[0, 1], len(records))
    counts = {"games": len(records), "distinct_games": count_distinct(records)}
    return {"win_rate": rate.value, "low": rate.low, "high": rate.high, **counts}
