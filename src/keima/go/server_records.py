"""Converting the game records of Tygem (GIB), wBaduk (NGF) and Pandanet (UGF) to SGF.

The SGF reader then checks such a game, under the same limits as any other. So a move that cannot be
read is not skipped here: it becomes a point off the board, which that reader refuses.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from string import ascii_lowercase

from keima.go.handicap import fixed_handicap
from keima.go.sgf_syntax import MOST_MOVES, escape
from keima.go.sgf_values import first_day

SUFFIXES = (".gib", ".ngf", ".ugf", ".ugi")

_LONGEST_HEADER = 1 << 16
_OFF_THE_BOARD = "zz"
_GIB_RESULTS = {"0": "B+", "1": "W+", "3": "B+R", "4": "W+R", "7": "B+T", "8": "W+T"}
_UGF_RULES = {"JPN": "Japanese", "CHN": "Chinese", "ING": "GOE"}

Move = tuple[str, str]
"""A move, as its colour ("B" or "W") and its SGF point."""


def as_sgf(text: str) -> str:
    """Return a GIB, NGF or UGF record as SGF. Any other text is returned unchanged."""
    if re.match(r"\s*+\\HS\s", text):
        return _from_gib(text)
    if re.match(r"\s*+\[Header\]\s", text):
        return _from_ugf(text)
    if re.match(r"(?:[^\n;]{0,200}+\n){10,11}(?:GI)?[0-9]{1,4}\s*\nPM[A-Z]{2}[BW]", text):
        return _from_ngf(text)
    return text


def _from_gib(text: str) -> str:
    def moves() -> Iterator[Move]:
        colour = "B" if handicap > 1 else "W"
        for line in re.finditer(r"^(STO|SKI) (.*)", text, re.MULTILINE):
            if line[1] == "SKI":
                yield (colour := "B" if colour == "W" else "W"), ""
            elif stone := re.match(r"\d++ \d++ ([12]) (\d\d?) (\d\d?)\b", line[2]):
                colour = "B" if stone[1] == "1" else "W"
                yield colour, _point(int(stone[2]), int(stone[3]))
            else:
                yield colour, _OFF_THE_BOARD

    header = text[:_LONGEST_HEADER]
    handicap = int(_find(r"^INI \d++ \d++ (\d\d?)\b", header) or 0)
    result = _GIB_RESULTS.get(_find(r"\bGRLT:(\d++)", header), "")
    if result.endswith("+"):
        result += _tenths(_find(r"\bZIPSU:(\d{1,4})", header))
    root = {
        "SZ": "19",
        "RU": "Japanese",
        "KM": _tenths(_find(r"\bGONGJE:(-?\d{1,4})", header)),
        "DT": _find(r",\s*+C(\d{4}:\d\d:\d\d)", header).replace(":", "-"),
        "RE": result,
    }
    for colour, name in (("B", "BLACK"), ("W", "WHITE")):
        player = _find(rf"^\\\[GAME{name}NAME=(.{{0,200}}?)\\\]", header)
        root |= _player(colour, player, r"(.*)\((.*)\)")
    return _sgf(root, _star_points(root, handicap), moves(), is_whole="\n\\GE" in text)


def _from_ngf(text: str) -> str:
    """Convert an NGF record, whose first twelve lines hold one fact each.

    An older form has eleven lines in another order, each of which starts with GI, and no result.
    """
    lines = [line.strip() for line in text.split("\n", 12)[:12]]
    if lines[10].startswith("GI"):
        _, white, black, _, _, date, size, handicap, _, komi, count = (x[2:] for x in lines[:11])
        result = ""
    else:
        _, size, white, black, _, handicap, _, komi, date, _, result, count = lines
    stones = int(_find(r"^(\d\d?)$", handicap) or 0)
    if not stones and re.fullmatch(r"-?\d++", komi):  # the file leaves out the half point
        komi += ".5"
    date = first_day(re.sub(r"^(\d{4})(\d\d)(\d\d)", r"\1-\2-\3", date))
    root = {"SZ": size, "RU": "Japanese", "KM": komi, "DT": date, "RE": _ngf_result(result)}
    root |= _player("B", black, r"(.*\S)\s++(\S++)") | _player("W", white, r"(.*\S)\s++(\S++)")
    moves, expected = [], int(_find(r"^(\d{1,4})$", count) or 0)
    for line in islice(re.finditer(r"^PM(.{0,5})", text, re.MULTILINE), MOST_MOVES + 1):
        colour, place = line[1][2:3], line[1][3:]
        if colour not in ("B", "W") or len(place) < 2:
            moves.append(("B", _OFF_THE_BOARD))
        else:  # the first line of the board is B, and AA is a pass
            column, row = (ord(letter) - ord("B") for letter in place)
            moves.append((colour, "" if place == "AA" else _point(column, row)))
    return _sgf(root, _star_points(root, stones), moves, is_whole=len(moves) >= expected)


def _ngf_result(text: str) -> str:
    """Reword a result such as `Black loses on time!`, so that it names the winner."""
    for loser, winner in (("Black", "White"), ("White", "Black")):
        text = re.sub(rf"^{loser} los[et]s?", f"{winner} wins", text)
    return " ".join(text.rstrip("!").split())


def _from_ugf(text: str) -> str:
    header, _, rest = text.partition("[Data]")

    def field(name: str) -> list[str]:
        return [*_find(rf"^{name}=(.{{0,200}})", header[:_LONGEST_HEADER]).split(","), ""]

    size, (winner, margin, *_) = _find(r"^(\d\d?)$", field("Size")[0]) or "19", field("Winner")
    manner = {"C": "R", "O": "T"}.get(margin, margin)
    root = {
        "SZ": size,
        "RU": _UGF_RULES.get(field("Rule")[0], ""),
        "HA": field("Hdcp")[0],
        "KM": field("Hdcp")[1],
        "DT": first_day(field("Date")[0]),
        "RE": f"{winner}+{manner}" if winner in ("B", "W") else "",
    }
    for colour in "BW":
        root[f"P{colour}"], root[f"{colour}R"], *_ = field(f"Player{colour}")
    rows_go_up = field("CoordinateType")[0] != "JPN"
    setup, moves = list[Move](), list[Move]()
    for line in islice(re.finditer(r"\S++", rest.partition("\n[")[0]), 2 * MOST_MOVES):
        if not (stone := re.match(r"([A-Z])([A-Z]),([BW])\d?,(\d++)", line[0])):
            moves.append(("B", _OFF_THE_BOARD))
            continue
        column, row = (ord(letter) - ord("A") for letter in stone.group(1, 2))
        is_pass = stone[1] in "YZ"
        point = "" if is_pass else _point(column, int(size) - 1 - row if rows_go_up else row)
        (setup if stone[4] == "0" else moves).append((stone[3], point))
    return _sgf(root, setup, moves, is_whole=bool(rest))


def _find(pattern: str, text: str) -> str:
    """Return the first group of the pattern's first match, or "" if there is no match."""
    found = re.search(pattern, text, re.MULTILINE | re.ASCII)
    return found[1].strip() if found else ""


def _tenths(number: str) -> str:
    return str(int(number) / 10) if number else ""


def _player(colour: str, text: str, name_and_rank: str) -> dict[str, str]:
    parts = re.fullmatch(name_and_rank, text)
    name, rank = parts.groups() if parts else (text, "")
    return {f"P{colour}": name.strip(), f"{colour}R": rank.rstrip("*").replace("DP", "p")}


def _point(column: int, row: int) -> str:
    is_on_a_board = 0 <= column < 19 and 0 <= row < 19
    return ascii_lowercase[column] + ascii_lowercase[row] if is_on_a_board else _OFF_THE_BOARD


def _star_points(root: Mapping[str, str], handicap: int) -> list[Move]:
    """Return the handicap stones of a record that gives only their number."""
    if handicap < 2:
        return []
    with suppress(ValueError):
        size = int(root["SZ"])
        return [("B", _point(p % size, p // size)) for p in fixed_handicap(size, handicap)]
    return [("B", _OFF_THE_BOARD)]


def _sgf(root: dict[str, str], setup: list[Move], moves: Iterable[Move], is_whole: bool) -> str:
    """Return a game as SGF, which is left unclosed if the record was cut short."""
    root = {"HA": str(len(setup)) if setup else ""} | root
    text = "(;GM[1]FF[4]" + "".join(f"{name}[{escape(v)}]" for name, v in root.items() if v)
    for colour in "BW":
        if points := [point for own, point in setup if own == colour]:
            text += f"A{colour}[{']['.join(points)}]"
    text += "".join(f";{colour}[{point}]" for colour, point in islice(moves, MOST_MOVES + 1))
    return text + ")" if is_whole else text
