"""The value-games stage, which plays the self-play games that the value network trains on."""

from functools import partial

import pyarrow.compute as pc

from keima.data.store import GameStore, StoredGame, gather
from keima.go import Game
from keima.networks.hardware import Hardware
from keima.networks.model_files import describe
from keima.networks.networks import PolicyNetwork
from keima.networks.torch_backend import network_evaluator
from keima.players.policy import PolicyPlayer
from keima.stages.blocks import play_blocks
from keima.stages.job import Job, Metrics
from keima.training.selfplay.value_games import play_value_games


def run(job: Job) -> Metrics | None:
    settings = job.recipe.value_games
    size = describe(job.inputs["sl-policy"]).size
    play = partial(_play, job.portable(), size)
    parts = play_blocks(job, settings.games, settings.games_per_block, play)
    if job.shard:
        return None

    gather(job.out / "games", parts, size)
    return _summary(GameStore(job.out / "games"))


def _play(job: Job, size: int, numbers: range) -> list[StoredGame]:
    recipe, hardware = job.recipe, Hardware.for_play(job.recipe.resources)
    sl, rl = (
        PolicyPlayer(network_evaluator(PolicyNetwork.load(job.inputs[stage], size), hardware))
        for stage in ("sl-policy", "rl-policy")
    )
    start = Game(size, recipe.komi)
    return play_value_games(numbers, start, sl, rl, recipe.value_games, recipe.seed)


def _summary(store: GameStore) -> Metrics:
    positions = moves = black_lead = 0
    for table in store.tables(["train_on", "actions", "black_outcome"]):
        positions += len(pc.list_flatten(table["train_on"]))
        moves += len(pc.list_flatten(table["actions"]))
        black_lead += pc.sum(table["black_outcome"]).as_py()
    return {
        "games": len(store),
        "positions": positions,
        "mean_length": moves / len(store),
        "black_win_share": (1 + black_lead / len(store)) / 2,
    }
