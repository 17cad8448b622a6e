"""Writing a game review into the game's SGF tree, as comments and variations.

Each node lists a digest of everything that the review added to it, in a private property. A later
review removes exactly those notes. A note that the user has edited no longer matches, and so stays.
"""

import copy
import re
from collections.abc import Sequence

from keima.base.files import digest
from keima.go import BLACK
from keima.go.scoring import result_text
from keima.go.sgf_tree import Node, children_of, main_line, sgf_point
from keima.players.analysis.review import Mistake, Review

_ADDED = "KEIMA"


def annotated(tree: Sequence[Node], review: Review, size: int) -> list[Node]:
    """Return a copy of the SGF tree with this review in place of any earlier one by Keima.

    Each move gets a comment with the win rate and the score. Each mistake also gets a variation,
    which shows the moves that the engine would have played instead.
    """
    nodes = _without_notes(tree)
    moves = [nodes[number] for number in main_line(nodes) if nodes[number].is_move]
    if review.caveats:
        _add(nodes[0], "C", " ".join(review.caveats))
    for node, point in zip(moves, review.points[1:], strict=False):
        lead = round(point.black_lead, 1)
        _add(node, "C", f"Black wins {point.black_win_rate:.0%}. Score: {result_text(lead)}.")
        if "V" not in node.properties:
            _add(node, "V", str(lead))
    for mistake in review.mistakes:
        node = moves[mistake.turn]
        _add(node, "C", mistake.describe(size))
        if not node.properties.keys() & {"BM", "DO", "IT", "TE"}:  # SGF allows one of them
            _add(node, "BM", "1")
        if node.parent >= 0:
            _add_better_line(nodes, node.parent, mistake, size)
    return nodes


def _add_better_line(nodes: list[Node], parent: int, mistake: Mistake, size: int) -> None:
    """Add the engine's line below a node, and reuse the moves of it that the tree has already."""
    children, order = children_of(nodes), "BW" if mistake.colour == BLACK else "WB"
    for number, action in enumerate(mistake.best.line):
        colour, point = order[number % 2], sgf_point(action, size)
        known = [n for n in children[parent] if nodes[n].properties.get(colour) == [point]]
        if not known:
            nodes.append(Node(parent))
            children.append([])
            _add(nodes[-1], colour, point)
        parent = known[0] if known else len(nodes) - 1
        if not number:
            _add(nodes[parent], "C", f"The engine's line, {mistake.loss:.1f} points better.")


def _add(node: Node, name: str, value: str) -> None:
    """Give a node a property, or add a paragraph to its comment."""
    node.properties[name] = ["\n\n".join([*node.properties.get(name, []), value])]
    node.properties.setdefault(_ADDED, []).append(_digest(name, value))


def _without_notes(tree: Sequence[Node]) -> list[Node]:
    """Return a copy of the tree without what an earlier review added.

    A move of the engine's line stays if the user has commented on it or played on from it.
    """
    nodes, is_kept = copy.deepcopy(list(tree)), [False] * len(tree)
    for number, node in reversed(list(enumerate(nodes))):
        is_engines_move = _remove_notes(node)
        if is_kept[number] or not is_engines_move or len(node.properties) > 1 or not number:
            is_kept[number] = is_kept[max(node.parent, 0)] = True
    kept = [number for number in range(len(nodes)) if is_kept[number]]
    places = {old: new for new, old in enumerate(kept)}
    return [Node(places.get(nodes[old].parent, -1), nodes[old].properties) for old in kept]


def _remove_notes(node: Node) -> bool:
    """Remove a review's notes from a node, and return whether that review added its move too."""
    properties = node.properties
    if not (added := set(properties.pop(_ADDED, []))):
        return False
    paragraphs = re.split(r"\r?\n\r?\n", "\n\n".join(properties.pop("C", [])))
    if comment := "\n\n".join(each for each in paragraphs if _digest("C", each) not in added):
        properties["C"] = [comment]
    own = {name for name, values in properties.items() if _digest(name, " ".join(values)) in added}
    for name in own & {"V", "BM"}:
        del properties[name]
    return bool(own & {"B", "W"})


def _digest(name: str, value: str) -> str:
    """Return a short digest of a note. It ignores spacing, which other programs may change."""
    return digest([name, value.split()])[:6]
