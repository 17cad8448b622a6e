"""The report of a Zero run."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup
from scipy.special import softmax

from keima.arena.standings import Standings
from keima.games import find_game
from keima.go.record import Record
from keima.networks.evaluator import Evaluator
from keima.report.boards import captioned
from keima.report.chess_shogi import captioned_position
from keima.report.plots import generation_plot, line_plot
from keima.report.ratings import rating_sections
from keima.report.studies import HeatMap
from keima.report.templates import fill

# For each plot: the y axis, whether that is a share, and the columns to draw if the run has them.
_CURVES = {
    "Who wins": (
        "games",
        True,
        {"black_win_share": "Black's score", "resigned": "resigned", "draws": "drawn"},
    ),
    "What goes wrong": (
        "games",
        True,
        {"early_passes": "with an early pass", "false_resignations": "false resignations"},
    ),
    "Game length": ("moves", False, {"game_length": "mean"}),
    "Training": (
        "loss",
        False,
        {"policy_loss": "policy", "value_loss": "value", "ownership_loss": "ownership"},
    ),
    "The gate": ("games won", True, {"gate_win_rate": "against the best so far"}),
}


def policy_boards(record: Record, network: Evaluator[Any]) -> list[tuple[str, Markup]]:
    """The start of a game and two later positions, each with a caption, if it can be drawn."""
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
) -> str:
    """`curves` has a row for each generation."""
    plots = {
        title: Markup(line_plot(curves, own, "generation", y_label, percent))
        for title, (y_label, percent, labels) in _CURVES.items()
        if (own := {column: label for column, label in labels.items() if column in curves})
    }
    return fill(
        "zero.html",
        name=name,
        game=standings.game,
        size=standings.size,
        generations=len(curves),
        best=int(curves["best"].iloc[-1]),
        games=games,
        generation_plot=Markup(generation_plot(standings.rows)),
        ratings=rating_sections(standings, {}),
        plots=plots,
        boards=boards,
        settings=settings,
    )
