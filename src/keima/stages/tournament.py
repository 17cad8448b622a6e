"""The tournament stage, in which the variants play each other and are rated."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from keima.arena.schedule import ScheduledGame, make_openings, play_schedule, schedule
from keima.arena.settings import PLAYER_NAMES
from keima.arena.standings import sims_text
from keima.base.plugins import load_plugin, short_name
from keima.base.settings import checked
from keima.data.store import StoredGame
from keima.games.go import GO
from keima.go import Game
from keima.go.match_state import MatchState
from keima.go.symmetry import SYMMETRIES
from keima.networks.hardware import Hardware
from keima.networks.model_files import describe
from keima.networks.torch_backend import network_evaluator
from keima.networks.zero import ZeroNetwork
from keima.players.engine.go_session import GoSession
from keima.players.engine.loading import load_go_models
from keima.players.engine.ray_cluster import LOCAL, check_cluster
from keima.players.engine.ray_workers import ray_workers
from keima.players.engine.settings import EngineSettings
from keima.players.player import Player
from keima.players.searching import SearchPlayer
from keima.players.variants import Models
from keima.search.go_priors import playing_to_the_end
from keima.search.interface import Evaluators
from keima.search.settings import POLICY_VALUE, ZeroSearchSettings
from keima.stages.blocks import play_blocks
from keima.stages.job import Job, Metrics
from keima.stages.rating import anchor_budgets, anchor_players, publish_standings


def run(job: Job) -> Metrics | None:
    settings = job.recipe.tournament
    is_distilled = "sl-policy" not in job.inputs
    size = job.store("ingest").size if is_distilled else describe(job.inputs["sl-policy"]).size
    openings = make_openings(settings.openings, settings.opening_moves, size, job.recipe.seed)
    scheduled_games = schedule(list(map(short_name, settings.players)), openings, settings.reach)
    play = partial(_play, job.portable(), size, scheduled_games)
    parts = play_blocks(job, len(scheduled_games), settings.games_per_block, play)
    if job.shard:
        return None

    job.write_search({"search": job.recipe.search.model_dump(mode="json")})
    return publish_standings(parts, _budgets(job), job.out)


def _play(
    job: Job, size: int, schedule: Sequence[ScheduledGame], numbers: range
) -> list[StoredGame]:
    recipe, settings = job.recipe, job.recipe.tournament
    out = next(iter(job.inputs.values())).parent
    models = Models(out, size, recipe.resources)
    others = anchor_players(settings)
    for name in job.inputs.keys() & {"policy-value", "start"}:
        others[name] = _policy_value_player(job, job.inputs[name])
    if "distributed" in settings.players:
        others["distributed"] = _DistributedPlayer(job)
    for name in set(settings.players) - set(PLAYER_NAMES):
        others[name] = load_plugin(name, settings.player_settings.get(short_name(name), {}))(models)
    players: dict[str, Player] = {
        short_name(n): others.get(n) or models.player(n, recipe.search) for n in settings.players
    }
    scheduled_games = [schedule[number] for number in numbers]
    records = play_schedule(scheduled_games, players, Game(size, recipe.komi), recipe.seed)
    return [StoredGame(record, "tournament", "test") for record in records]


def _policy_value_player(job: Job, model: Path) -> Player:
    budget = job.recipe.search.model_dump(include={"simulations", "leaves_per_batch"})
    search = ZeroSearchSettings.model_validate(budget | POLICY_VALUE | {"untried_value": "parent"})
    hardware = Hardware.for_play(job.recipe.resources)
    network = network_evaluator(ZeroNetwork.load(model), hardware, SYMMETRIES, fill_eyes=False)
    return SearchPlayer(GO, Evaluators.of(playing_to_the_end(network)), search)


class _DistributedPlayer:
    """A player that runs the full search on a Ray cluster, for one game at a time."""

    def __init__(self, job: Job) -> None:
        search, out = job.recipe.search, job.inputs["sl-policy"].parent
        keys = search.model_dump() | {"sims": search.simulations, "method": "puct"}
        keys |= {"cluster": LOCAL, "rollout_workers": 1}
        own = checked(
            EngineSettings, keys | job.recipe.tournament.player_settings.get("distributed", {})
        )
        check_cluster(own.cluster or "")
        models = replace(load_go_models(out, own), workers=ray_workers(out, own))
        self._session = GoSession(models, own)

    def choose(self, games: Sequence[Game], rngs: Sequence[np.random.Generator]) -> list[int]:
        return [GO.winning_action(game) or self._search(game) for game in games]

    def _search(self, game: Game) -> int:
        self._session.set_state(
            MatchState.of(GO.record(game, "", ""), "tromp-taylor"), game.to_move
        )
        self._session.think(time.monotonic(), math.inf, math.inf)
        stones = (
            move.action for move in self._session.candidates() if move.action != game.pass_action
        )
        best = self._session.candidates()[0].action
        # The search's root does not record the opponent's pass, and a second pass would end a game
        # that this player has not won.
        return next(stones, best) if game.passes else best


def _budgets(job: Job) -> dict[str, str]:
    settings, search = job.recipe.tournament, sims_text(job.recipe.search.simulations)
    others = dict.fromkeys(("p", "rl", "q"), "") | anchor_budgets(settings)
    budgets = dict.fromkeys(PLAYER_NAMES, search) | others
    return {short_name(name): budgets.get(name, "") for name in settings.players}
