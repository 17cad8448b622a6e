"""The policy-value-games stage, which plays and labels self-play games on several board sizes."""

from functools import partial
from pathlib import Path

from keima.base.errors import KeimaError
from keima.data.store import StoredGame, gather
from keima.networks.hardware import Hardware
from keima.networks.rollout import RolloutPolicy
from keima.networks.torch_backend import network_evaluator
from keima.networks.zero import ZeroNetwork
from keima.stages.blocks import play_blocks
from keima.stages.job import Job, Metrics
from keima.training.selfplay.policy_value_games import play_policy_value_games


def run(job: Job) -> Metrics | None:
    """Play the self-play games, and store them in a folder for each board size, such as `19x19`."""
    settings = job.recipe.policy_value_games
    play = partial(_play, job.portable())
    parts = play_blocks(job, settings.games, settings.games_per_block, play)
    if job.shard:
        return None

    sizes = [settings.sizes[block % len(settings.sizes)] for block in range(len(parts))]
    for size in set(sizes):
        own = [part for part, its in zip(parts, sizes, strict=True) if its == size]
        gather(job.out / f"{size}x{size}", own, size)
    return {"games": settings.games}


def load_for_any_board(model: Path, setting: str) -> ZeroNetwork:
    """Load the network in the folder `model`, and raise KeimaError unless it plays on any board.

    `setting` is the key of the setting that named the model, for the error message.
    """
    network = ZeroNetwork.load(model)
    if not network.description.fits_any_board:
        raise KeimaError(
            f"{model} is for one board and komi. Set {setting} to a model "
            "with a `score` head and a `pointwise` policy head."
        )
    return network


def _play(job: Job, numbers: range) -> list[StoredGame]:
    recipe, settings = job.recipe, job.recipe.policy_value_games
    size = settings.sizes[numbers.start // settings.games_per_block % len(settings.sizes)]
    network = load_for_any_board(job.inputs["start"], "policy_value.start")
    evaluator = network_evaluator(network, Hardware.for_play(recipe.resources), fill_eyes=False)
    rollouts = RolloutPolicy.load(job.inputs["rollout-policy"])
    return play_policy_value_games(
        numbers, size, recipe.komi, evaluator, rollouts, settings, recipe.seed
    )
