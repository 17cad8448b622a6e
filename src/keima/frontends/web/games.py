"""Opening and replaying games for the web page, which holds a game as SGF nodes."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints

from keima.base.errors import KeimaError
from keima.base.settings import BoardSize
from keima.frontends.web.library import MOST_GAMES
from keima.go import BLACK, EMPTY, WHITE, Game
from keima.go.game_file import GameFile, parse_game
from keima.go.handicap import free_handicap
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.go.scoring import ALLOW_SUICIDE, SGF_NAMES, Rules
from keima.go.sgf import write_sgf
from keima.go.sgf_tree import MOST_NODES, Node, main_line, read_tree, sgf_point, write_tree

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
        return write_sgf(record, SGF_NAMES[self.rules]).encode()


class Line(BaseModel):
    """A position, given as the SGF nodes that lead to it from the game's root."""

    line: Annotated[list[Properties], Field(min_length=1, max_length=MOST_NODES)]
    colour: Annotated[int, Field(ge=BLACK, le=WHITE)] | None = None
    """The colour to move, if the game record specifies it."""

    def state(self) -> MatchState:
        nodes = [Node(number - 1, each) for number, each in enumerate(self.line)]
        state = parse_game(write_tree(nodes), "chinese", "this variation")[0]
        return state if state.moves else replace(state, first=self.colour or state.first)


def open_file(content: bytes, name: str, number: int = 0, encoding: str = "") -> dict[str, Any]:
    """Return one `game` of a file, with the `titles` of its first games and their `total`.

    If that game cannot be used but the file has others, its `fault` is returned in its place.
    """
    file = GameFile(content, name, encoding)
    if not 0 <= number < len(file.games):
        raise KeimaError(f"{name} has no game {number + 1}.")
    choice = {"titles": file.titles[:MOST_GAMES], "total": len(file.games)}
    if len(file.games) == 1:
        return choice | {"game": open_game(file.games[0], name, file.guess)}
    try:
        own_name = f"{name.rpartition('.')[0] or name}-game-{number + 1}.sgf"
        return choice | {"game": open_game(file.games[number], own_name, file.guess)}
    except KeimaError as error:
        return choice | {"fault": str(error)}


def open_game(content: bytes, name: str, guess: str = "") -> dict[str, Any]:
    """Parse an SGF game into the dictionary that is sent to the web page.

    Its `nodes` are the nodes of the game tree, and its `about` has facts such as the players' names
    and the result. What the parser had to infer (size, komi and handicap stones) is written into
    the root node, so that every variation is read the same way. `guess` is the encoding of the
    game's file, if that was only guessed.
    """
    (state, record), nodes = parse_game(content, "chinese", name), read_tree(content)
    root = nodes[0].properties
    if state.black_setup and not any("AB" in nodes[n].properties for n in main_line(nodes)):
        root["AB"] = [sgf_point(stone, state.size) for stone in state.black_setup]
    root |= {"SZ": [str(state.size)], "KM": [f"{state.komi:.2f}".removesuffix("0")]}
    facts = ("black", "white", "black_rank", "white_rank", "result", "date", "size", "komi")
    about = {fact: getattr(record, fact) for fact in facts}
    about |= {"rules": SGF_NAMES[state.rules], "handicap": state.handicap}
    return {"nodes": nodes, "about": about | {"name": name, "guess": guess}}


def position(line: Line) -> dict[str, Any]:
    """Return the board after a line of play, with the reason why each illegal move is illegal."""
    state = line.state()
    game = state.game(line.colour)
    stones = game.stones().ravel().tolist()
    reasons = {p: _why_illegal(game, p, state.rules) for p, s in enumerate(stones) if s == EMPTY}
    return {
        "stones": stones,
        "illegal": {point: reason for point, reason in reasons.items() if reason},
        "to_move": game.to_move,
        "is_over": state.is_over,
        "captures": captures(state),
    }


def captures(state: MatchState) -> dict[int, int]:
    """Return how many stones each colour has captured, since the board was last set up."""
    start, stones = state.record(), state.game().stones()
    moves = state.since_last_edit().moves[len(state.played_handicap) :]
    played = [colour for colour, action in moves if action != state.pass_action]
    return {
        BLACK: len(start.white_setup) + played.count(WHITE) - int((stones == WHITE).sum()),
        WHITE: len(start.black_setup) + played.count(BLACK) - int((stones == BLACK).sum()),
    }


def _why_illegal(game: Game, point: int, rules: Rules) -> str:
    """Return why a move on an empty point is illegal, such as "it retakes a ko", or else ""."""
    if game.is_legal(point):
        return ""
    try:
        after = game.after([point], suicide=rules in ALLOW_SUICIDE)
    except ValueError as error:
        return str(error).rpartition(": ")[2]
    return "it is suicide" if (after.stones() == game.stones()).all() else ""
