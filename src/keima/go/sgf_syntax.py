"""SGF text to the main line of each game in it.

Nearly all of an archive is plain moves, so one pattern takes a whole run of them at once. That is
several times faster than a general parser, which builds a tree node for each move.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

MOST_MOVES = 5_000
MOST_VALUES = 100_000

# The Nihon Ki-in's files have no semicolon before their first property.
_START = re.compile(r"\(\s*+(?=;|[A-Z]{2}\[)")
_VALUE = r"\[((?:[^\\\]]++|\\.)*+)\]"
_VALUES = re.compile(_VALUE, re.DOTALL)
_ESCAPE = re.compile(r"\\(?:\r\n?|\n|(.))", re.DOTALL)
_MOVE = re.compile(r"([BW])\[([a-z]*)\]")
_TOKEN = re.compile(
    rf"""\s*+(?:
        (?P<moves>(?:;\s*+[BW]\[[a-z]*+\]\s*+(?!\[)){{1,1000}}+)
      | (?P<property>(?P<name>[A-Za-z]++)\s*+(?:{_VALUE}\s*+)++)
      | (?P<mark>[;()])
    )""",
    re.DOTALL | re.VERBOSE,
)
_ROOT = re.compile(r"\(\s*+(?=;\s*+(?:[A-Z]{2}\[[^\]\[]{0,200}\]\s*+){0,20}?(?:GM|FF|SZ)\[)")
_SWALLOWED = re.compile(r"\(\s*+;\s*+[A-Z]{2}\[[^\]\[\\]*+\]")
_CUT_SHORT = "it stops in mid-game"
_COLOURS = ("B", "W")
_SETUP = ("AB", "AW", "AE")


@dataclass
class MainLine:
    properties: dict[str, list[str]] = field(default_factory=dict)
    """Every property but the moves, from all nodes, with its escapes undone."""
    moves: list[tuple[str, str]] = field(default_factory=list)
    """("B" or "W", point)"""
    has_late_setup: bool = False
    fault: str = ""
    """Why the text of this game could not be read to its end."""

    def text(self, name: str) -> str:
        return self.properties.get(name, [""])[0].strip()

    def add(self, name: str, values: list[str]) -> None:
        if name in _COLOURS:
            self.moves += [(name, value.strip()) for value in values]
        elif self.moves and name in _SETUP:
            self.has_late_setup = True
        elif not (self.moves and name == "PL"):
            self.properties.setdefault(name, []).extend(map(_unescape, values))


def main_lines(text: str) -> Iterator[MainLine]:
    """One for each game. Text between games is skipped, and a fault costs only its own game."""
    start = _START.search(text)
    while start:
        line, position = _read_game(text, start.end())
        yield line
        # After a fault, a `(;` may be just a variation of the broken game.
        start = (_ROOT if line.fault else _START).search(text, position)


def _read_game(text: str, position: int) -> tuple[MainLine, int]:
    """Also return where to look for the next game."""
    line, depth, on_main_line, values = MainLine(), 1, True, 0
    while depth:
        token = _TOKEN.match(text, position)
        if token is None:
            ended = text.find("]", position) < 0
            line.fault = _CUT_SHORT if ended else f"bad syntax at character {position}"
            break
        if _begins_another_game(token, text):
            line.fault = _CUT_SHORT
            break
        position = token.end()
        if on_main_line and (values := values + text.count("]", *token.span())) > MOST_VALUES:
            line.fault = f"its main line has more than {MOST_VALUES:,} values"
            break
        if token["mark"] == "(":
            depth += 1
        elif token["mark"] == ")":
            depth -= 1
            on_main_line = False  # the main line is the first variation at every branch
        elif on_main_line and token["moves"]:
            line.moves += _MOVE.findall(token["moves"])
        elif on_main_line and token["property"]:
            name = re.sub("[a-z]", "", token["name"])  # FF[3] allows AddBlack for AB
            line.add(name, _VALUES.findall(token["property"]))
        if len(line.moves) > MOST_MOVES:
            line.fault = f"it has more than {MOST_MOVES:,} moves"
            break
    return line, position


def _begins_another_game(token: re.Match[str], text: str) -> bool:
    """A game that was cut short would take the next for a variation, or for part of a value."""
    if token["mark"] == "(":
        return bool(_ROOT.match(text, token.end() - 1))
    if not token["name"] or text.find("(", *token.span()) < 0:
        return False
    return any(_ROOT.match(text, each.start()) for each in _SWALLOWED.finditer(text, *token.span()))


def _unescape(value: str) -> str:
    return _ESCAPE.sub(r"\1", value) if "\\" in value else value
