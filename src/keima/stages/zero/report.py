"""The report stage of a Zero run, which writes a page, curves by generation and main metrics."""

import pandas as pd

from keima.arena.standings import Standings
from keima.data.store import GameStore
from keima.stages.job import Job, Metrics
from keima.stages.report.boards import policy_boards
from keima.stages.report.gains import generation_gains
from keima.stages.report.health import ZERO_CURVES, add_band, health_plots, pace
from keima.stages.report.page import write_page
from keima.stages.report.plots import generation_plot
from keima.stages.zero.loop_state import LoopState
from keima.stages.zero.networks import load_evaluator


def run(job: Job) -> Metrics:
    last_block = [folder for name, folder in job.inputs.items() if name.startswith("zero-")][-1]
    loop, standings = LoopState.load(last_block), Standings.load(job.inputs["tournament"])
    elo = standings.ratings()
    curves = pd.DataFrame(loop.history).set_index("step")
    for part in ("", "_low", "_high"):
        curves[f"elo{part}"] = [elo.get(f"gen-{number}{part}") for number in curves.index]
    curves.to_csv(job.out / "curves.csv")
    _add_bands_and_pace(job, curves)

    game = next(iter(GameStore(loop.stores[loop.generation]))).record
    write_page(
        job,
        "zero/report.html",
        standings=standings,
        curves=curves,
        games=loop.generation * job.recipe.zero.self_play.games,
        generation_plot=generation_plot(standings.rows),
        plots=health_plots(curves, "generation", ZERO_CURVES),
        gains=generation_gains(standings),
        boards=policy_boards(game, load_evaluator(job.recipe, loop.best)),
    )
    players = {"best": f"gen-{loop.best_generation}", "first": "gen-1"}
    players |= {name: name for name in job.recipe.zero_tournament.anchors}
    return {
        "generations": loop.generation,
        "best_generation": loop.best_generation,
        "rating": standings.ratings(players),
    }


def _add_bands_and_pace(job: Job, curves: pd.DataFrame) -> None:
    zero = job.recipe.zero
    add_band(curves, "gate_win_rate", zero.gate.games)
    for column in ("black_win_share", "resigned", "draws", "early_passes"):
        add_band(curves, column, zero.self_play.games)
    blocks = [t for name, t in job.provenance.times.items() if name != "zero-start" and t.at_step]
    if blocks:
        paces = pd.concat([pace(time, min(time.at_step) - 1) for time in blocks])
        curves["pace"] = paces.groupby(level=0).last()  # blocks overlap if one used to be longer
