"""The anchor players and the output that the AlphaGo and Zero tournaments have in common."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from keima.arena.settings import PoolSettings
from keima.arena.standings import sims_text, tabulate, write_game
from keima.data.store import read_part
from keima.games.go import GO
from keima.games.spec import GameSpec
from keima.players.engine.external import GnuGoPlayer
from keima.players.player import Player
from keima.players.policy import RandomPlayer
from keima.players.searching import uct_player
from keima.stages.job import Metrics


def anchor_players(settings: PoolSettings, game: GameSpec[Any] = GO) -> dict[str, Player[Any]]:
    return {
        "random": RandomPlayer(game.random_action),
        "uct": uct_player(settings.uct_simulations),
        "gnugo": GnuGoPlayer(settings.gnugo_level),
    }


def anchor_budgets(settings: PoolSettings) -> dict[str, str]:
    uct, level = sims_text(settings.uct_simulations), f"level {settings.gnugo_level}"
    return {"random": "", "uct": uct, "gnugo": level}


def publish_standings(parts: Sequence[Path], budgets: Mapping[str, str], out: Path) -> Metrics:
    records = [game.record for part in parts for game in read_part(part)]
    for number, record in enumerate(records):
        write_game(record, out, f"{number:05}-{record.black}-{record.white}")
    standings = tabulate(records, budgets)
    standings.save(out)
    return {
        "elo": standings.ratings(),
        "games": standings.games,
        "distinct_games": standings.distinct_games,
    }
