"""SGF text to the main line of each game in it.

Nearly all of an archive is plain moves, so one pattern takes a whole run of them at once. That is
several times faster than a general parser, which builds a tree node for each move.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_START = re.compile(r"\(\s*(?=;)")
_VALUE = r"\[((?:[^\\\]]++|\\.)*+)\]"
_VALUES = re.compile(_VALUE, re.DOTALL)
_MOVE = re.compile(r"([BW])\[([a-z]*)\]")
_TOKEN = re.compile(
    rf"""\s*+(?:
        (?P<moves>(?:;\s*+[BW]\[[a-z]*+\]\s*+(?!\[))++)
      | (?P<property>(?P<name>[A-Za-z]++)\s*+(?:{_VALUE}\s*+)++)
      | (?P<mark>[;()])
    )""",
    re.DOTALL | re.VERBOSE,
)
_CHARSET = re.compile(rb"CA\[([\w-]+)\]")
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
        if name in ("B", "W"):
            self.moves += [(name, value.strip()) for value in values]
        elif self.moves and name in _SETUP:
            self.has_late_setup = True
        elif not (self.moves and name == "PL"):
            self.properties.setdefault(name, []).extend(map(_unescape, values))


def decode(content: bytes) -> str:
    """By the declared character set, then UTF-8, and last by SGF's default, Latin-1."""
    declared = _CHARSET.search(content)
    for charset in (declared[1].decode() if declared else "utf-8", "utf-8"):
        try:
            text = content.removeprefix(codecs.BOM_UTF8).decode(charset)
        except (LookupError, ValueError):
            continue
        if "(" in text:
            return text
    return content.decode("latin-1")


def main_lines(text: str) -> Iterator[MainLine]:
    """One for each game. Text between games is skipped, and a fault ends the file."""
    position = 0
    while start := _START.search(text, position):
        line, position = _read_game(text, start.end())
        yield line
        if line.fault:
            return


def _read_game(text: str, position: int) -> tuple[MainLine, int]:
    line, depth, on_main_line = MainLine(), 1, True
    while depth:
        token = _TOKEN.match(text, position)
        if token is None:
            ended = "]" not in text[position:]
            line.fault = "it stops in mid-game" if ended else f"bad syntax at character {position}"
            break
        position = token.end()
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
    return line, position


def _unescape(value: str) -> str:
    return re.sub(r"\\\r?\n|\\(.)", r"\1", value, flags=re.DOTALL) if "\\" in value else value
