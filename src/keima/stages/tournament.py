"""tournament: the variants play each other and are rated."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from keima.arena.schedule import ScheduledGame, make_openings, play_schedule, schedule
from keima.arena.settings import PLAYER_NAMES
from keima.arena.standings import sims_text
from keima.base.plugins import load_plugin, short_name
from keima.data.store import StoredGame
from keima.games.go import GO
from keima.go import Game
from keima.go.symmetry import SYMMETRIES
from keima.networks.hardware import Hardware
from keima.networks.model_files import describe
from keima.networks.torch_backend import network_evaluator
from keima.networks.zero import ZeroNetwork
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
    size = describe(job.inputs["sl-policy"]).size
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
    models = Models(job.inputs["sl-policy"].parent, size, recipe.resources)
    others = anchor_players(settings)
    if model := job.inputs.get("policy-value"):
        others["policy-value"] = _policy_value_player(job, model)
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


def _budgets(job: Job) -> dict[str, str]:
    settings, search = job.recipe.tournament, sims_text(job.recipe.search.simulations)
    others = dict.fromkeys(("p", "rl", "q"), "") | anchor_budgets(settings)
    budgets = dict.fromkeys(PLAYER_NAMES, search) | others
    return {short_name(name): budgets.get(name, "") for name in settings.players}
