"""report: the run on one page, its curves by generation, and its headline figures."""

import pandas as pd
import yaml

from keima.arena.standings import Standings
from keima.data.store import GameStore
from keima.report.zero import policy_boards, render
from keima.stages.baselines import warnings
from keima.stages.job import Job, Metrics
from keima.stages.zero.loop_state import LoopState
from keima.stages.zero.networks import load_evaluator


def run(job: Job) -> Metrics:
    *_, last_block, tournament = job.inputs.values()
    loop, standings = LoopState.load(last_block), Standings.load(tournament)
    elo = {row.player: row.elo for row in standings.rows}
    curves = pd.DataFrame(loop.history).set_index("step")
    curves["elo"] = [elo.get(f"gen-{number}") for number in curves.index]
    curves.to_csv(job.out / "curves.csv")

    game = next(iter(GameStore(loop.stores[loop.generation]))).record
    page = render(
        name=job.recipe.name,
        standings=standings,
        curves=curves,
        games=loop.generation * job.recipe.zero.self_play.games,
        boards=policy_boards(game, load_evaluator(job.recipe, loop.best)),
        warnings=warnings(job.inputs),
        settings=yaml.safe_dump(job.recipe.results(), sort_keys=False),
    )
    (job.out / "index.html").write_text(page, encoding="utf-8")
    anchors = {name: elo[name] for name in job.recipe.zero_tournament.anchors}
    return {
        "generations": loop.generation,
        "best_generation": loop.best_generation,
        "rating": {"best": elo[f"gen-{loop.best_generation}"], "first": elo["gen-1"], **anchors},
    }
