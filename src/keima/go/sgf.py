"""Reading and writing game records as SGF."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, takewhile
from string import ascii_lowercase
from typing import Any

import numpy as np

from keima.go import BLACK, EMPTY, MAX_SIZE, MIN_SIZE, WHITE
from keima.go.handicap import fixed_handicap, most_fixed_stones
from keima.go.record import Record
from keima.go.scoring import ALLOW_SUICIDE, rules_named
from keima.go.sgf_syntax import MainLine, escape, main_lines
from keima.go.sgf_text import decode
from keima.go.sgf_values import read_komi, standard_result

MOST_BYTES = 32 << 20
MOST_GAMES = 100_000

_MOST_KOMI = 200  # a larger number is in hundredths, in some unknown convention
_COLOURS = {"B": BLACK, "W": WHITE}
_TEXT = {
    "PB": "black",
    "PW": "white",
    "BR": "black_rank",
    "WR": "white_rank",
    "DT": "date",
    "RE": "result",
}


@dataclass(frozen=True)
class Rejection:
    """The reason why a game or a file cannot be used."""

    reason: str
    """The reason, as one of a few fixed phrases so that rejections can be counted."""
    detail: str = ""


_TOO_LARGE = Rejection("file too large", f"over {MOST_BYTES >> 20} MB")


@dataclass(frozen=True)
class Setup:
    """A change that an SGF file makes to the position in mid-game, other than a move."""

    colours: dict[int, int]
    """The new colour of each changed point, which is EMPTY where a stone is removed."""
    to_move: int
    """The colour that the file says is to move, or 0 if it does not say."""


@dataclass(frozen=True)
class Transcript:
    """The main line of an SGF game, exactly as the file has it. Its moves may be illegal."""

    start: Record
    moves: tuple[tuple[int, int], ...]
    """The moves, each as (colour, action)."""
    setups: dict[int, Setup]
    """The mid-game changes to the position, keyed by the number of moves before each."""
    rules: str


class _RejectedError(Exception):
    """Raised by the SGF reader if a game is unusable. Its arguments are a reason and a detail."""


def read_sgf(content: bytes, encoding: str | None = None) -> Iterator[Record | Rejection]:
    """Parse an SGF file. Yield each game's Record, or a Rejection that says why it is unusable.

    Only the main line of a game is read, and every move of it is checked for legality. The file may
    also be a GIB, NGF or UGF record. `encoding` is for text that is not Unicode.
    """
    if len(content) > MOST_BYTES:
        yield _TOO_LARGE
        return
    games: list[Record | Rejection] = []
    for line in islice(main_lines(decode(content, encoding).sgf), MOST_GAMES + 1):
        try:
            games.append(_interpret(line))
        except _RejectedError as rejected:
            games.append(Rejection(*rejected.args))
    if len(games) > MOST_GAMES:
        games = [Rejection("file too large", f"over {MOST_GAMES:,} games")]
    yield from games or [Rejection("not SGF")]


def read_transcript(content: bytes) -> Transcript | Rejection:
    """Return the main line of an SGF file's first game as written, or the reason it is unusable.

    Unlike `read_sgf`, this accepts stones that are added or removed in mid-game, and does not check
    that the moves are legal.
    """
    if len(content) > MOST_BYTES:
        return _TOO_LARGE
    if not (line := next(main_lines(decode(content).sgf), None)):
        return Rejection("not SGF")
    try:
        with _checking_points():
            start, moves = _start(line)
            if len(moves) < len(line.moves):  # the file has the handicap as moves, so keep them
                start = replace(start, black_setup=(), first=BLACK)
            points = _points(start.size)
            return Transcript(
                start,
                tuple((_COLOURS[colour], points[point]) for colour, point in line.moves),
                {number: _late_setup(edit, start.size) for number, edit in line.edits.items()},
                line.text("RU"),
            )
    except _RejectedError as rejected:
        return Rejection(*rejected.args)


def read_rules(content: bytes) -> str:
    """Return the RU (rules) property of the file's first game."""
    return next((line.text("RU") for line in main_lines(decode(content).sgf)), "")


def write_sgf(record: Record, rules: str = "", comment: str = "") -> str:
    names = {action: name for name, action in _points(record.size).items() if name != "tt"}
    text = f"(;GM[1]FF[4]CA[UTF-8]SZ[{record.size}]KM[{_decimal(record.komi)}]"
    texts = {name: getattr(record, attribute) for name, attribute in _TEXT.items()}
    if len(record.black_setup) > 1 and not record.white_setup:
        texts["HA"] = str(len(record.black_setup))
    if record.allows_suicide and not rules:
        rules = "NZ"
    for name, value in (texts | {"RU": rules, "GC": comment}).items():
        if value:
            text += f"{name}[{escape(value)}]"
    for name, stones in (("AB", record.black_setup), ("AW", record.white_setup)):
        if stones:
            text += name + "".join(f"[{names[stone]}]" for stone in stones)
    order = "BW" if record.first == BLACK else "WB"
    moves = (f";{order[turn % 2]}[{names[action]}]" for turn, action in enumerate(record.actions))
    return f"{text}PL[{order[0]}]\n{''.join(moves)})\n"


def _decimal(number: float) -> str:
    """Format a komi for an SGF file, with no exponent, which SGF forbids.

    A whole number gets ".0" if `read_komi` would otherwise misread it, as it reads 65 as 6.5.
    """
    text = np.format_float_positional(number, trim="-")
    return f"{text}.0" if text.isdecimal() and read_komi(text) != number else text


@cache
def _points(size: int) -> dict[str, int]:
    letters = list(enumerate(ascii_lowercase[:size]))
    points = {x + y: row * size + column for row, y in letters for column, x in letters}
    return points | {"": size * size, "tt": size * size}


def _interpret(line: MainLine) -> Record:
    with _checking_points():
        start, moves = _start(line)
        if line.has_late_setup:
            raise _RejectedError("stones set up in mid-game")
        record = replace(start, actions=_actions(moves, start.size))
        try:
            record.replay()
        except ValueError:
            record = replace(record, allows_suicide=rules_named(line.text("RU")) in ALLOW_SUICIDE)
            record.replay()
    return record


@contextmanager
def _checking_points() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise _RejectedError("illegal move", f"{error!s:.40} is not on the board") from None
    except ValueError as error:
        raise _RejectedError("illegal move", str(error)) from None


def _start(line: MainLine) -> tuple[Record, list[tuple[str, str]]]:
    """Return a Record of an SGF game before its first move, and the list of its moves.

    Each move is ("B" or "W", SGF point). Handicap stones that the file has as moves go into the
    Record, and not into the list.
    """
    if line.fault:
        raise _RejectedError("broken SGF", line.fault)
    if line.text("GM") not in ("", "1"):
        raise _RejectedError("not Go", f"GM[{line.text('GM'):.40}]")
    size = _size(line)
    texts: dict[str, Any] = {attribute: line.text(name) for name, attribute in _TEXT.items()}
    texts["date"] = texts["date"] or line.text("RD")  # the Nihon Ki-in writes RD for DT
    texts["result"] = standard_result(texts["result"])
    black, white = _setup_stones(line, size)
    black, moves = (black, line.moves) if black or white else _handicap(line, size)
    black_moves_twice = [colour for colour, _ in moves[:2]] == ["B", "B"]
    if not white and len(black) < _handicap_count(line) and black_moves_twice:
        raise _RejectedError("unknown handicap stones", "some are set up and some are played")
    start = Record(
        size=size,
        komi=_komi(line, size),
        actions=(),
        black_setup=tuple(sorted(black)),
        white_setup=tuple(sorted(white)),
        first=_COLOURS.get(moves[0][0] if moves else line.text("PL").upper(), BLACK),
        **texts,
    )
    return start, moves


def _size(line: MainLine) -> int:
    text = line.text("SZ") or "19"
    square = re.fullmatch(r"(\d\d?)(?::\1)?", text)
    if not square or not MIN_SIZE <= int(square[1]) <= MAX_SIZE:
        raise _RejectedError("unsupported board size", f"SZ[{text:.40}]")
    return int(square[1])


def _komi(line: MainLine, size: int) -> float:
    text = line.text("KM") or line.text("KO") or "0"  # the Nihon Ki-in writes KO for KM
    if (komi := read_komi(text)) is None or abs(komi) > min(size * size, _MOST_KOMI):
        raise _RejectedError("unreadable komi", f"KM[{text:.40}]")
    if komi == 0 and "foxwq" in line.properties.get("AP", []):  # Fox leaves its usual komi out
        if _handicap_count(line):
            return 0.5
        return 7.5 if rules_named(line.text("RU")) == "chinese" else 6.5
    return komi


def _setup_stones(line: MainLine, size: int) -> tuple[set[int], set[int]]:
    """Return the points of Black's stones and of White's stones before an SGF game's first move.

    If several SGF nodes set up the same point, the last one counts.
    """
    black, white = set[int](), set[int]()
    for node in line.setup:
        new_black, new_white, empty = (_stones(node.get(n, []), size) for n in ("AB", "AW", "AE"))
        black = ((black - new_white) | new_black) - empty
        white = ((white - new_black) | new_white) - empty
    return black, white


def _handicap(line: MainLine, size: int) -> tuple[set[int], list[tuple[str, str]]]:
    """Return the handicap stones and the remaining moves of an SGF game that sets up no stones.

    The stones are Black's consecutive first moves, if there are several. Otherwise they are the
    star points for the number in the HA (handicap) property.
    """
    run = list(takewhile(lambda move: move[0] == "B" and move[1] not in ("", "tt"), line.moves))
    stones = {_points(size)[point] for _, point in run}
    if len(stones) == len(run) > 1:
        return stones, line.moves[len(run) :]
    count = _handicap_count(line)
    if count < 2 or not line.moves or line.moves[0][0] == "B":
        return set(), line.moves
    if count == 3 or count > most_fixed_stones(size):  # servers put a third stone differently
        raise _RejectedError("unknown handicap stones", f"HA[{count}] and no AB")
    return set(fixed_handicap(size, count)), line.moves


def _handicap_count(line: MainLine) -> int:
    return int(line.text("HA")) if re.fullmatch("[0-9][0-9]?", line.text("HA")) else 0


def _late_setup(edit: list[tuple[str, str]], size: int) -> Setup:
    colours, to_move = dict[int, int](), 0
    for name, value in edit:
        if name == "PL":
            to_move = _COLOURS.get(value.strip().upper(), 0)
        else:
            colours |= dict.fromkeys(_stones([value], size), _COLOURS.get(name[1], EMPTY))
    return Setup(colours, to_move)


def _stones(values: list[str], size: int) -> set[int]:
    stones: set[int] = set()
    for value in filter(None, set(values)):
        corners = [divmod(_points(size)[corner], size) for corner in value.strip().split(":", 1)]
        rows, columns = zip(*corners, strict=True)
        for row in range(min(rows), max(rows) + 1):
            stones.update(range(row * size + min(columns), row * size + max(columns) + 1))
    return stones


def _actions(moves: list[tuple[str, str]], size: int) -> tuple[int, ...]:
    points, actions, previous = _points(size), [], ""
    for colour, point in moves:
        if colour == previous:
            actions.append(size * size)
        actions.append(points[point])
        previous = colour
    return tuple(actions)
