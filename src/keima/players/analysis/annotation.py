"""Writing a game review into the game's SGF tree, as comments and variations."""

import copy
from collections.abc import Sequence

from keima.go import BLACK
from keima.go.scoring import result_text
from keima.go.sgf_tree import Node, main_line, sgf_point
from keima.players.analysis.review import Review


def annotated(tree: Sequence[Node], review: Review, size: int) -> list[Node]:
    """Return a copy of the SGF tree with the review added, and nothing removed.

    Each move gets a comment with the win rate and the score. Each mistake also gets a variation,
    which shows the moves that the engine would have played instead.
    """
    nodes = copy.deepcopy(list(tree))
    moves = [nodes[number] for number in main_line(nodes) if nodes[number].is_move]
    _comment(nodes[0], " ".join(review.caveats))
    for node, point in zip(moves, review.points[1:], strict=False):
        lead = round(point.black_lead, 1)
        _comment(node, f"Black wins {point.black_win_rate:.0%}. Score: {result_text(lead)}.")
        node.properties.setdefault("V", [str(lead)])
    for mistake in review.mistakes:
        node = moves[mistake.turn]
        _comment(node, mistake.describe(size))
        if not node.properties.keys() & {"BM", "DO", "IT", "TE"}:  # SGF allows one of them
            node.properties["BM"] = ["1"]
        parent, order = node.parent, "BW" if mistake.colour == BLACK else "WB"
        for number, action in enumerate(mistake.best.line if parent >= 0 else ()):
            nodes.append(Node(parent, {order[number % 2]: [sgf_point(action, size)]}))
            parent = len(nodes) - 1
            if not number:
                _comment(nodes[-1], f"The engine's line, {mistake.loss:.1f} points better.")
    return nodes


def _comment(node: Node, text: str) -> None:
    node.properties["C"] = ["\n\n".join([*node.properties.get("C", []), text])]
