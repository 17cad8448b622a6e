"""The report of a Zero run."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup
from scipy.special import softmax

from keima.arena.standings import Standings
from keima.base.provenance import Provenance
from keima.games import find_game
from keima.go.record import Record
from keima.networks.evaluator import Evaluator
from keima.stages.report.boards import captioned
from keima.stages.report.chess_shogi import captioned_position
from keima.stages.report.gains import generation_gains
from keima.stages.report.health import EVERY_TRAINER, Curve, health_plots
from keima.stages.report.plots import generation_plot
from keima.stages.report.studies import HeatMap
from keima.stages.report.templates import TEMPLATES

_CURVES = {
    "Results": Curve(
        "games, %",
        {"black_win_share": "Black's score", "resigned": "resigned", "draws": "drawn"},
    ),
    "Early passes and false resignations": Curve(
        "games, %",
        {"early_passes": "with an early pass", "false_resignations": "false resignations"},
    ),
    "Game length": Curve("moves", {"game_length": "mean"}),
    "Training": Curve(
        "loss",
        {"policy_loss": "policy", "value_loss": "value", "ownership_loss": "ownership"},
    ),
    "Gating": Curve("win rate, %", {"gate_win_rate": "against the best so far"}),
    **EVERY_TRAINER,
    "Pace": Curve("seconds a generation", {"pace": ""}),
}


def policy_boards(record: Record, network: Evaluator[Any]) -> list[tuple[str, Markup]]:
    """Return captioned diagrams of the network's policy in three positions of a game.

    Only Go, chess and shogi can be drawn. For any other game, the list is empty.
    """
    game, actions = find_game(record.game), record.actions
    states = [game.replay(record, n) for n in sorted({0, len(actions) // 8, len(actions) // 3})]
    pairs = zip(states, softmax(network(states).policy, axis=1), strict=True)
    if game.name == "go":
        return captioned([HeatMap(state, row, actions[state.turn]) for state, row in pairs])
    return [captioned_position(*pair) for pair in pairs if game.name in ("chess", "shogi")]


def render(
    name: str,
    standings: Standings,
    curves: pd.DataFrame,
    games: int,
    boards: Sequence[tuple[str, Markup]],
    settings: str,
    stages: Sequence[str],
    provenance: Provenance,
    warnings: Sequence[str] = (),
) -> str:
    """Return the report of a Zero run as HTML. `curves` has a row for each generation."""
    return TEMPLATES.get_template("zero.html").render(
        name=name,
        standings=standings,
        curves=curves,
        games=games,
        generation_plot=generation_plot(standings.rows),
        plots=health_plots(curves, "generation", _CURVES),
        gains=generation_gains(standings),
        stages=stages,
        provenance=provenance,
        boards=boards,
        settings=settings,
        warnings=warnings,
    )
