"""A whole SGF game, with its variations and every property.

The game is a flat list of nodes, in which a parent comes before its children, and siblings keep
their order. A long game therefore needs no recursion, and the list converts directly to JSON.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase

from keima.base.errors import KeimaError
from keima.go.sgf_syntax import escape, first_games_tokens
from keima.go.sgf_text import decode

MOST_NODES = 20_000


@dataclass
class Node:
    parent: int
    """The index of the parent node, or -1 for the root."""
    properties: dict[str, list[str]] = field(default_factory=dict)

    @property
    def is_move(self) -> bool:
        return "B" in self.properties or "W" in self.properties


def read_tree(content: bytes) -> list[Node]:
    """Return the nodes of an SGF file's first game, variations included, with parents first.

    Syntax errors are not reported here, so check the file with `parse_game` first.
    """
    nodes, current, branches = [Node(-1)], 0, []
    for number, (name, value) in enumerate(first_games_tokens(decode(content).sgf)):
        if name == "(":
            branches.append(current)
        elif name == ")":
            current = branches.pop() if branches else current
        elif name != ";":
            nodes[current].properties.setdefault(name, []).append(value)
        elif number:
            nodes.append(Node(current))
            current = len(nodes) - 1
        if len(nodes) > MOST_NODES:
            raise KeimaError(f"The game has more than {MOST_NODES:,} nodes, with its variations.")
    return nodes


def write_tree(nodes: Sequence[Node], guess: str = "") -> bytes:
    """Return the content of an SGF file with this game, in UTF-8.

    If the game was read in an encoding that was only a guess, pass that as `guess`. The text then
    gets back the bytes that it had, so that a wrong guess does no lasting harm.
    """
    children, parts = children_of(nodes), []
    waiting: list[int | str] = [")\n", 0, "("]
    while waiting:
        if isinstance(item := waiting.pop(), str):
            parts.append(item)
            continue
        properties = nodes[item].properties | ({} if item or guess else {"CA": ["UTF-8"]})
        parts.append(";")
        for name, values in properties.items():
            if values:
                parts.append(name + "".join(f"[{escape(value)}]" for value in values))
        for child in reversed(children[item]):
            waiting += [")", child, "\n("] if len(children[item]) > 1 else [child]
    return "".join(parts).encode(guess or "utf-8", "replace")


def main_line(nodes: Sequence[Node]) -> list[int]:
    children, line = children_of(nodes), [0]
    while children[line[-1]]:
        line.append(children[line[-1]][0])
    return line


def sgf_point(action: int, size: int) -> str:
    row, column = divmod(action, size)
    return "" if row == size else ascii_lowercase[column] + ascii_lowercase[row]


def children_of(nodes: Sequence[Node]) -> list[list[int]]:
    """Return the numbers of each node's children, in order."""
    children: list[list[int]] = [[] for _ in nodes]
    for number, node in enumerate(nodes[1:], 1):
        if not 0 <= node.parent < number:
            raise KeimaError("A node of the game comes before its parent.")
        children[node.parent].append(number)
    return children
