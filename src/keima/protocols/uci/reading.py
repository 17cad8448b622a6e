"""The arguments of `position` and `go`, which UCI and USI share."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise, takewhile

from keima.engine.time_control import Clock, Limits, less_lag
from keima.games.chess_shogi.position import Position
from keima.go import BLACK, WHITE

_NO_CAP = 2**31
_SIMS_PER_PLY = 200  # a tree has no depth, so `go depth` counts as simulations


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

    clocks = {
        colour: Clock(
            numbers.get(f"{side}time", 0) / 1000,
            numbers.get("byoyomi", 0) / 1000,
            increment=numbers.get(f"{side}inc", 0) / 1000,
            moves_to_go=numbers.get("movestogo"),
        )
        for colour, side in ((BLACK, "b"), (WHITE, "w"))
        if f"{side}time" in numbers or numbers.get("byoyomi")
    }
    counts = [
        numbers[k] * each for k, each in (("nodes", 1), ("depth", _SIMS_PER_PLY)) if k in numbers
    ]
    listed = words[words.index("searchmoves") :] if "searchmoves" in words else []
    return Limits(
        clocks,
        sims=min(counts, default=None),
        seconds=less_lag(numbers["movetime"] / 1000) if "movetime" in numbers else None,
        only=tuple(a for a in position.legal_actions if listed and position.text(a) in listed),
    )
