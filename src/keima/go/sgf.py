"""Records from and to SGF."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from string import ascii_lowercase

from keima.go import BLACK, MAX_SIZE, MIN_SIZE, WHITE
from keima.go.record import Record
from keima.go.sgf_syntax import MainLine, decode, main_lines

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
    reason: str
    """One of a few fixed phrases, so that rejections can be counted."""
    detail: str = ""


class _RejectedError(Exception):
    """Carries the arguments of a Rejection."""


def read_sgf(content: bytes) -> Iterator[Record | Rejection]:
    """Each game of an SGF file: its main line, checked move by move, or why it is of no use."""
    lines = list(main_lines(decode(content)))
    if not lines:
        yield Rejection("not SGF")
    for line in lines:
        try:
            yield _interpret(line)
        except _RejectedError as rejected:
            yield Rejection(*rejected.args)


def read_rules(content: bytes) -> str:
    """What the first game gives as its rules."""
    return next((line.text("RU") for line in main_lines(decode(content))), "")


def write_sgf(record: Record, rules: str = "", comment: str = "") -> str:
    names = {action: name for name, action in _points(record.size).items() if name != "tt"}
    text = f"(;GM[1]FF[4]CA[UTF-8]SZ[{record.size}]KM[{record.komi:g}]"
    texts = {name: getattr(record, attribute) for name, attribute in _TEXT.items()}
    if len(record.black_setup) > 1 and not record.white_setup:
        texts["HA"] = str(len(record.black_setup))
    for name, value in (texts | {"RU": rules, "GC": comment}).items():
        if value:
            text += name + "[" + re.sub(r"([\\\]])", r"\\\1", value) + "]"
    for name, stones in (("AB", record.black_setup), ("AW", record.white_setup)):
        if stones:
            text += name + "".join(f"[{names[stone]}]" for stone in stones)
    order = "BW" if record.first == BLACK else "WB"
    moves = (f";{order[turn % 2]}[{names[action]}]" for turn, action in enumerate(record.actions))
    return f"{text}PL[{order[0]}]\n{''.join(moves)})\n"


@cache
def _points(size: int) -> dict[str, int]:
    letters = list(enumerate(ascii_lowercase[:size]))
    points = {x + y: row * size + column for row, y in letters for column, x in letters}
    return points | {"": size * size, "tt": size * size}


def _interpret(line: MainLine) -> Record:
    if line.fault:
        raise _RejectedError("broken SGF", line.fault)
    if line.text("GM") not in ("", "1"):
        raise _RejectedError("not Go", f"GM[{line.text('GM')}]")
    if line.has_late_setup:
        raise _RejectedError("stones set up in mid-game")
    size = _size(line)
    first = line.moves[0][0] if line.moves else line.text("PL").upper()
    try:
        cleared = _setup(line, "AE", size)
        record = Record(
            size=size,
            komi=_komi(line, size),
            actions=_actions(line, size),
            black_setup=tuple(sorted(_setup(line, "AB", size) - cleared)),
            white_setup=tuple(sorted(_setup(line, "AW", size) - cleared)),
            first=_COLOURS.get(first, BLACK),
            **{attribute: line.text(name) for name, attribute in _TEXT.items()},
        )
        record.replay()
    except KeyError as error:
        raise _RejectedError("illegal move", f"{error} is not on the board") from None
    except ValueError as error:
        raise _RejectedError("illegal move", str(error)) from None
    return record


def _size(line: MainLine) -> int:
    text = line.text("SZ") or "19"
    square = re.fullmatch(r"(\d\d?)(?::\1)?", text)
    if not square or not MIN_SIZE <= int(square[1]) <= MAX_SIZE:
        raise _RejectedError("unsupported board size", f"SZ[{text}]")
    return int(square[1])


def _komi(line: MainLine, size: int) -> float:
    text = line.text("KM") or "0"
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)", text) or abs(float(text)) > size * size:
        raise _RejectedError("unreadable komi", f"KM[{text}]")
    return float(text)


def _setup(line: MainLine, name: str, size: int) -> set[int]:
    stones: set[int] = set()
    for value in filter(None, line.properties.get(name, [])):
        corners = [divmod(_points(size)[corner], size) for corner in value.strip().split(":")]
        rows, columns = zip(*corners, strict=True)
        for row in range(min(rows), max(rows) + 1):
            stones.update(range(row * size + min(columns), row * size + max(columns) + 1))
    return stones


def _actions(line: MainLine, size: int) -> tuple[int, ...]:
    points, actions, previous = _points(size), [], ""
    for colour, point in line.moves:
        if colour == previous:
            actions.append(size * size)
        actions.append(points[point])
        previous = colour
    return tuple(actions)
