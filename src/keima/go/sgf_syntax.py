"""The SGF parser, which reads only the main line of each game.

Nearly all of an archive is plain moves, so one regular expression matches a whole run of them at
once. That is several times faster than a general parser, which builds a tree node for each move.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

MOST_MOVES = 5_000
MOST_VALUES = 100_000

# The Nihon Ki-in's files have no semicolon before their first property.
_START = re.compile(r"\(\s*+(?=;|[A-Z]{2}\[)")
_ESCAPE = re.compile(r"\\(?:\r\n?|\n|(.))", re.DOTALL)
_MOVE = re.compile(r"([BW])\[([a-z]*)\]")
# A token has at most one value, so that no text is scanned twice when a game starts inside a value.
_TOKEN = re.compile(
    r"""\s*+(?:
        (?P<moves>(?:;\s*+[BW]\[[a-z]*+\]\s*+(?!\[)){1,1000}+)
      | (?P<property>(?P<name>[A-Za-z]*+)\s*+\[(?P<value>(?:[^\\\]]++|\\.)*+)\])
      | (?P<mark>[;()])
    )""",
    re.DOTALL | re.VERBOSE,
)
_NODE_WITH = r"\(\s*+(?=;\s*+(?:[A-Z]{2}\[[^\]\[]{0,200}\]\s*+){0,20}?(%s)\[)"
_ROOT = re.compile(_NODE_WITH % "GM|FF|SZ")
_HEADER = re.compile(_NODE_WITH % "GM|FF|SZ|CA|PB|PW|EV|DT|KM|RE")
_SWALLOWED_GAME = re.compile(r"\(\s*+;\s*+[A-Z]{2}\[[^\]\[\\]*+\]")
_SWALLOWED_MOVE = re.compile(r";[BW]\[[a-t]{2}\]")
_STRAY_MOVE = re.compile(r"\s*+;\s*+[BW]\[")
_ANY_MOVE = re.compile(r"(?<![A-Za-z])[BW]\s*+\[[a-t]{2}\]")
_UNFINISHED = re.compile(r"\s*+[A-Za-z]*+\s*+(?:\[(?:[^\\\]]++|\\.?)*+)?\Z", re.DOTALL)
_CUT_SHORT = "it stops in mid-game"
_COLOURS = ("B", "W")
_SETUP = ("AB", "AW", "AE")


@dataclass
class MainLine:
    properties: dict[str, list[str]] = field(default_factory=dict)
    """The unescaped values of every property except moves and setup stones, from all nodes."""
    setup: list[dict[str, list[str]]] = field(default_factory=lambda: [{}])
    """The stones that are added (AB, AW) or removed (AE) before the first move.

    There is a dict for each SGF node, which maps those property names to their points.
    """
    moves: list[tuple[str, str]] = field(default_factory=list)
    """The moves, each as a colour and an SGF point, such as ("B", "pd")."""
    edits: dict[int, list[tuple[str, str]]] = field(default_factory=dict)
    """The mid-game changes to the position, keyed by the number of moves before them.

    Each is an SGF property and a value: AB or AW adds stones, AE removes them, and PL sets the
    turn.
    """
    fault: str = ""
    """The reason why this game's text could not be read to its end, or "" if it could."""
    span: slice = field(default_factory=lambda: slice(0))
    """The part of the file's text from this game's start to that of the next game."""

    def text(self, name: str) -> str:
        return self.properties.get(name, [""])[0].strip()

    @property
    def has_late_setup(self) -> bool:
        return any(name in _SETUP for edit in self.edits.values() for name, _ in edit)

    def add(self, name: str, value: str) -> None:
        if name in _COLOURS:
            self.moves.append((name, value.strip()))
        elif self.moves and name in (*_SETUP, "PL"):
            self.edits.setdefault(len(self.moves), []).append((name, value))
        else:
            held = self.setup[-1] if name in _SETUP else self.properties
            held.setdefault(name, []).append(_unescape(value))


def main_lines(text: str) -> Iterator[MainLine]:
    """Yield the main line of each game in an SGF text, and skip any text between the games.

    A syntax error ends only its own game, which is yielded with the error in its `fault`.
    """
    start = _START.search(text)
    while start:
        line, position = _read_game(text, start.end())
        # After a fault, a `(;` may be just a variation of the broken game.
        following = (_HEADER if line.fault else _START).search(text, position)
        line.span = slice(start.start(), following.start() if following else None)
        yield line
        start = following


def first_games_tokens(text: str) -> Iterator[tuple[str, str]]:
    """Yield the tokens of the first game in an SGF text, including its variations.

    A token is ("(", ""), (")", ""), (";", ""), or a property's name and one value. The tokens end
    silently at a syntax error, which `main_lines` reports.
    """
    start, depth, name = _START.search(text), 1, ""
    position = start.end() if start else len(text)
    while depth and (token := _TOKEN.match(text, position)):
        position, depth = token.end(), depth + {"(": 1, ")": -1}.get(token["mark"], 0)
        if token["property"]:
            name = _short_name(token["name"]) or name
            yield name, _unescape(token["value"])
        elif token["mark"]:
            yield token["mark"], ""
        for move in _MOVE.findall(token["moves"] or ""):
            yield from ((";", ""), move)


def _read_game(text: str, position: int) -> tuple[MainLine, int]:
    """Parse the SGF game that starts at index `position` of `text`.

    Return its main line, and the index from which to look for the next game.
    """
    line, depth, on_main_line, values = MainLine(), 1, True, 0
    name = last_value = ""
    # These are the properties seen before the first branch. A branch may name its own players.
    named: set[str] | None = None
    while depth and not line.fault:
        token = _TOKEN.match(text, position)
        # FF[3] allows AddBlack for AB. A value with no name belongs to the property before it.
        name = _short_name(token["name"]) or name if token and token["property"] else ""
        if token is None or (token["property"] and not name):
            is_end = _UNFINISHED.match(text, position)
            line.fault = _CUT_SHORT if is_end else f"bad syntax at character {position}"
            return line, len(text) if is_end else position
        if named is None and token["mark"] == "(":
            named = set(line.properties)
        if (another := _find_another_game(token, text, named or set())) is not None:
            line.fault = _CUT_SHORT
            return line, another
        position = token.end()
        last_value = last_value if token["mark"] == ")" else token["value"] or ""
        if token["mark"] == "(":
            depth += 1
        elif token["mark"] == ")":
            depth -= 1
            on_main_line = False  # the main line is the first variation at every branch
        elif on_main_line and (values := values + text.count("]", *token.span())) > MOST_VALUES:
            line.fault = f"its main line has more than {MOST_VALUES:,} values"
        elif on_main_line:
            _add(token, name, line)
    if not line.fault and _goes_on(text, position, last_value):
        line.fault = f"moves follow its end at character {position}"
    return line, position


def _goes_on(text: str, position: int, last_value: str) -> bool:
    """Return whether an SGF game seems to continue after the `)` that closed it, at `position`.

    That happens when a comment contains an unescaped `])`. `last_value` is the last property value
    before the `)`.
    """
    start = _START.search(text, position)
    gap = text[position : start.start() if start else len(text)]
    if last_value.count("[") > last_value.count("]") and gap.strip():
        header = _HEADER.search(text, position)  # the rest of the comment may look like a start
        if text.find("]", position, header.start() if header else len(text)) >= 0:
            return True
    if _SWALLOWED_MOVE.search(gap) and gap.count(")") > gap.count("("):
        return True
    has_moves = _ANY_MOVE.search(gap) or (start and gap.rstrip().endswith("]"))
    return bool(_STRAY_MOVE.match(gap) or (has_moves and gap.count("]") > gap.count("[")))


def _short_name(name: str) -> str:
    return name if name.isupper() else re.sub("[a-z]", "", name) or name.upper()


def _add(token: re.Match[str], name: str, line: MainLine) -> None:
    if token["moves"]:
        line.moves += _MOVE.findall(token["moves"])
    elif token["property"]:
        line.add(name, token["value"])
        if ";" in token["property"] and _SWALLOWED_MOVE.search(token["property"]):
            line.fault = f"a value of {name:.10} is not closed"
    elif line.setup[-1]:
        line.setup.append({})
    if len(line.moves) > MOST_MOVES:
        line.fault = f"it has more than {MOST_MOVES:,} moves"


def _find_another_game(token: re.Match[str], text: str, named: set[str]) -> int | None:
    """Return the index in `text` at which a new SGF game starts within this token, or None.

    A new game starts inside another when the earlier one is truncated. `named` has the properties
    that the current game has already given: one that repeats is a sign of a new game.
    """
    if token["mark"] == "(":
        header = _HEADER.match(text, token.end() - 1)
        # A variation may name the players, unless the game has already done so.
        is_new = header and (_ROOT.match(text, header.start()) or header[1] in named)
        return token.end() - 1 if is_new else None
    if token["property"] and text.find("(", *token.span()) >= 0:
        for each in _SWALLOWED_GAME.finditer(text, *token.span()):
            if _HEADER.match(text, each.start()):
                return each.start()
    return None


def escape(value: str) -> str:
    """Return text as it is written between the brackets of a property."""
    return re.sub(r"([\\\[\]])", r"\\\1", value)


def _unescape(value: str) -> str:
    return _ESCAPE.sub(r"\1", value) if "\\" in value else value
