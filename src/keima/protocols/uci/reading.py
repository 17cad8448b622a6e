"""The arguments of `position` and `go`, which UCI and USI share."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise, takewhile

from keima.engine.pieces.limits import Limits
from keima.games.chess_shogi import Position
from keima.go import BLACK, WHITE

_NO_CAP = 2**31


def read_position(kind: type[Position], words: Sequence[str]) -> Position:
    """Raise ValueError for a bad start or an illegal move."""
    start = list(takewhile("moves".__ne__, words))
    if start != ["startpos"] and (start[:1] not in (["fen"], ["sfen"]) or len(start) < 2):
        raise ValueError("it names no start")
    position = kind(" ".join(start[1:]), move_cap=_NO_CAP)
    for move in words[len(start) + 1 :]:
        position.play(position.parse(move))
    return position


def read_limits(position: Position, words: Sequence[str]) -> Limits:
    """As both protocols ask, what is not understood is ignored."""
    numbers = {}
    for name, word in pairwise(words):
        with suppress(ValueError):
            numbers[name] = min(max(int(word), 0), _NO_CAP)

    def by_colour(suffix: str) -> dict[int, float]:
        names = {BLACK: f"b{suffix}", WHITE: f"w{suffix}"}
        return {colour: numbers[name] / 1000 for colour, name in names.items() if name in numbers}

    listed = words[words.index("searchmoves") :] if "searchmoves" in words else []
    return Limits(
        sims=numbers.get("nodes"),
        depth=numbers.get("depth"),
        seconds=numbers["movetime"] / 1000 if "movetime" in numbers else None,
        clocks=by_colour("time"),
        increments=by_colour("inc"),
        byoyomi=numbers.get("byoyomi", 0) / 1000,
        moves_to_go=numbers.get("movestogo"),
        only=tuple(a for a in position.legal_actions if listed and position.text(a) in listed),
    )
