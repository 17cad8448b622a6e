"""Opening, replaying and scoring games for the web page, which holds a game as SGF nodes."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, StringConstraints

from keima.base.errors import KeimaError
from keima.base.settings import BoardSize
from keima.go import BLACK, EMPTY, WHITE, legal_moves
from keima.go.game_file import parse_game
from keima.go.handicap import free_handicap
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.go.scoring import Rules, regions, result_text
from keima.go.sgf import write_sgf
from keima.go.sgf_tree import MOST_NODES, Node, main_line, read_tree, sgf_point, write_tree
from keima.networks.rollout import RolloutPolicy
from keima.players.engine.endgame import estimate_score

Properties = dict[Annotated[str, StringConstraints(pattern="^[A-Z]+$")], list[str]]


class NewGame(BaseModel, allow_inf_nan=False):
    size: BoardSize
    komi: Annotated[float, Field(ge=-200, le=200)]
    handicap: Annotated[int, Field(ge=0, le=9)]
    rules: Rules

    def sgf(self) -> bytes:
        if abs(self.komi) > self.size**2:
            raise KeimaError(f"On this board the komi can be at most {self.size**2}.")
        record = Record(self.size, self.komi, ())
        if self.handicap > 1:
            stones = tuple(free_handicap(self.size, self.handicap))
            record = replace(record, black_setup=stones, first=WHITE)
        return write_sgf(record, self.rules.title()).encode()


class Line(BaseModel):
    """A position, given as the SGF nodes that lead to it from the game's root."""

    line: Annotated[list[Properties], Field(min_length=1, max_length=MOST_NODES)]
    colour: Annotated[int, Field(ge=BLACK, le=WHITE)] | None = None
    """The colour to move, if the game record specifies it."""

    def state(self) -> MatchState:
        nodes = [Node(number - 1, each) for number, each in enumerate(self.line)]
        state = parse_game(write_tree(nodes).encode(), "chinese", "this variation")[0]
        return state if state.moves else replace(state, first=self.colour or state.first)


def open_game(content: bytes, name: str) -> dict[str, Any]:
    """Parse an SGF file into the dictionary that is sent to the web page.

    Its `nodes` are the nodes of the game tree, and its `about` has facts such as the players' names
    and the result. What the parser had to infer (size, komi and handicap stones) is written into
    the root node, so that every variation is read the same way.
    """
    (state, record), nodes = parse_game(content, "chinese", name), read_tree(content)
    root = nodes[0].properties
    if state.black_setup and not any("AB" in nodes[n].properties for n in main_line(nodes)):
        root["AB"] = [sgf_point(stone, state.size) for stone in state.black_setup]
    root |= {"SZ": [str(state.size)], "KM": [f"{state.komi:.2f}".removesuffix("0")]}
    facts = ("black", "white", "black_rank", "white_rank", "result", "date", "size", "komi")
    about = {fact: getattr(record, fact) for fact in facts} | {"rules": state.rules, "name": name}
    return {"nodes": nodes, "about": about}


def position(line: Line) -> dict[str, Any]:
    state = line.state()
    game, start = state.game(line.colour), state.record()
    stones, setup = game.stones().ravel(), (start.black_setup, start.white_setup)
    moves = state.since_last_edit().moves[len(state.played_handicap) :]
    lost = [
        len(own)
        + sum(c == colour and a != game.pass_action for c, a in moves)
        - (stones == colour).sum()
        for colour, own in zip((BLACK, WHITE), setup, strict=True)
    ]
    return {
        "stones": stones.tolist(),
        "legal": legal_moves([game])[0].tolist(),
        "to_move": game.to_move,
        "is_over": state.is_over,
        "captures": {"black": int(lost[1]), "white": int(lost[0])},
    }


class Count(Line):
    """A request to score a position, with the user's corrections to the dead stones."""

    toggled: Annotated[list[int], Field(max_length=1000)] = []
    """The points of the stones that the user clicked to correct the estimate of what is dead.

    Each entry switches the whole chain at that point between dead and alive.
    """

    def count(self, policy: RolloutPolicy) -> dict[str, Any]:
        state = self.state()
        board = estimate_score(state, policy, rollouts=200).board
        dead = board.dead & (state.rules != "tromp-taylor")
        for colour in (BLACK, WHITE):
            for chain in regions(board.stones == colour):
                if sum(np.isin(self.toggled, np.flatnonzero(chain))) % 2:
                    dead = dead ^ chain
        board = replace(board, dead=dead, seki=board.seki & ~dead)
        owners = np.full(board.stones.shape, EMPTY)
        for colour in (BLACK, WHITE):
            owners[board.territory(colour, state.rules)] = colour
        lead = board.black_lead(state.rules, state.black_played_more) - state.white_bonus
        dead_stones = np.flatnonzero(dead).tolist()
        return {"dead": dead_stones, "owners": owners.ravel().tolist(), "result": result_text(lead)}
