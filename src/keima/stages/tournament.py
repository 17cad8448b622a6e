"""The tournament stage, in which players made from the run's models play and get Elo ratings."""

from typing import Any

from keima.arena.schedule import neighbours
from keima.base.plugins import short_name
from keima.models.resolve import StoredModel, resolve
from keima.networks.model_files import describe
from keima.networks.search_file import write_search
from keima.players.engine.settings import SEARCHERS
from keima.players.spec import PlayerSpec
from keima.stages.job import Job, Metrics
from keima.stages.rating import pool_player, rate


def run(job: Job) -> Metrics | None:
    settings = job.recipe.tournament
    is_one_network = "sl-policy" not in job.inputs
    size = job.store("ingest").size if is_one_network else describe(job.inputs["sl-policy"]).size
    specs = {short_name(name): _player(job, name) for name in settings.players}
    if not job.shard:
        write_search(job.out, job.recipe.search.model_dump(mode="json"))
    return rate(job, settings, specs, neighbours(list(specs), settings.reach), size)


def _player(job: Job, name: str) -> PlayerSpec:
    settings, search = job.recipe.tournament, job.recipe.search
    kind, keys = name, dict[str, Any]()
    if name in ("policy-value", "start"):  # these have search settings of their own
        kind, keys = "alphago", {"from": resolve(job.inputs[name])}
        keys |= {"sims": search.simulations, "leaves_per_batch": search.leaves_per_batch}
    elif name not in ("uct", "gnugo", "random"):
        out = job.inputs["sl-policy"].parent
        keys["from"] = StoredModel(str(out), out, search.model_dump())
        if name in (*SEARCHERS, "distributed"):
            keys["sims"] = search.simulations
    return pool_player(
        job, settings, kind, keys | settings.player_settings.get(short_name(name), {})
    )
