"""The records of all three games, for code that serves any of them."""

from pathlib import Path

from keima.games.chess_shogi import Position
from keima.games.chess_shogi import records as pieces
from keima.go import Game
from keima.go.record import Record
from keima.go.sgf import write_sgf

FILE_TYPES = {"go": "sgf", "chess": "pgn", "shogi": "csa"}


def record_of(game: Game | Position, black: str, white: str) -> Record:
    if isinstance(game, Position):
        return pieces.record_of(game, black, white)
    return Record.of(game, black, white)


def ending_of(record: Record) -> str:
    if record.game != "go":
        return pieces.ending_of(record)
    passed = record.actions[-2:] == (record.size**2,) * 2
    return record.stopped_by or ("two_passes" if passed else "move_cap")


def file_of(record: Record, folder: Path, stem: str) -> Path:
    kind = FILE_TYPES[record.game]
    return folder / kind / f"{stem}.{kind}"


def text_of(record: Record, go_rules: str = "", comment: str = "") -> str:
    """As the game's usual programs read it."""
    if record.game == "go":
        return write_sgf(record, go_rules, comment)
    return (pieces.write_pgn if record.game == "chess" else pieces.write_csa)(record, comment)
