"""A match or tournament of chess or shogi."""

import time
from contextlib import ExitStack, closing
from dataclasses import replace

from keima.arena.match import Match
from keima.arena.openings import Opening
from keima.arena.piece_openings import piece_openings
from keima.arena.referee import Played
from keima.arena.schedule import ScheduledGame
from keima.base.errors import KeimaError
from keima.engine.bot import RESIGN
from keima.engine.pieces.external import UciBot
from keima.engine.pieces.limits import Limits
from keima.engine.pieces.players import DECLARE, Mover
from keima.engine.pieces.starting import start_mover
from keima.games.chess_shogi import KINDS, Position
from keima.games.chess_shogi.records import record_of
from keima.go import BLACK, WHITE
from keima.players.process import EngineError


class PieceMatch(Match):
    def _openings(self, count: int) -> list[Opening]:
        rules = self.conditions
        return piece_openings(count, rules.opening_moves, KINDS[rules.game], rules.seed)

    def _check_players(self) -> None:
        rules = self.conditions
        for spec in self.specs:
            with closing(start_mover(spec, rules.game, patience=rules.patience)) as player:
                try:
                    _greet(player)
                except EngineError as error:
                    raise KeimaError(f"{spec.name} {error}. Check its command.") from None

    def _play_game(self, scheduled: ScheduledGame) -> Played:
        rules, names = self.conditions, {BLACK: scheduled.black, WHITE: scheduled.white}
        specs, seed = {each.name: each for each in self.specs}, rules.game_seed(scheduled)
        position = KINDS[rules.game]().after(scheduled.opening)
        with ExitStack() as stack:
            players = {
                colour: stack.enter_context(
                    closing(start_mover(specs[name], rules.game, seed + colour, rules.patience))
                )
                for colour, name in names.items()
            }
            stop, reason = _play(position, players, rules.clock)
        record = record_of(position, scheduled.black, scheduled.white)
        if stop:
            black_wins = (position.to_move == BLACK) == (stop == "D")
            record = replace(record, result=("B+" if black_wins else "W+") + stop)
        return Played(record, reason and f"{names[position.to_move]} {reason}")


def _play(position: Position, players: dict[int, Mover], seconds: float | None) -> tuple[str, str]:
    """In place. Return the result's letter if the side to move stops it, and a forfeit's reason."""
    clocks = dict.fromkeys(players, seconds) if seconds else {}
    while not position.is_over:
        colour = position.to_move
        try:
            _greet(players[colour])  # off the clock
            started = time.monotonic()
            action = players[colour].move(position.after([]), Limits(clocks=clocks))
        except EngineError as error:
            return "F", str(error)
        if clocks:
            clocks[colour] -= time.monotonic() - started
            if clocks[colour] < 0:
                return "T", ""
        if action in (RESIGN, DECLARE):
            return "R" if action == RESIGN else "D", ""
        position.play(action)
    return "", ""


def _greet(player: Mover) -> None:
    if isinstance(player, UciBot):
        player.greet()
