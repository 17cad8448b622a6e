"""Validating the JSON queries of KataGo's analysis protocol, and turning them into positions."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from keima.base.errors import KeimaError
from keima.frontends.protocols.katago.rules import HandicapBonus, KataGoRules
from keima.go import BLACK, WHITE, Game
from keima.go.coordinates import from_vertex
from keima.go.match_state import Edit, MatchState
from keima.go.scoring import handicap_points
from keima.go.sgf_syntax import MOST_MOVES
from keima.search.restrictions import Avoid

_COLOURS = {"b": BLACK, "black": BLACK, "w": WHITE, "white": WHITE}


def _colour(name: object) -> int:
    if str(name).lower() not in _COLOURS:
        raise ValueError(f"Could not parse player: {name!a:.40}")
    return _COLOURS[str(name).lower()]


def _viewer(name: object) -> str:
    text = str(name).upper()
    return {"B": "BLACK", "W": "WHITE"}.get(text, text)


Colour = Annotated[int, BeforeValidator(_colour)]
Stones = Annotated[list[tuple[Colour, str]], Field(max_length=MOST_MOVES)]
Side = Annotated[int, Field(ge=5, le=19)]
Visits = Annotated[int, Field(ge=1)]
Viewer = Annotated[Literal["BLACK", "WHITE", "SIDETOMOVE"], BeforeValidator(_viewer)]


class QueryError(Exception):
    """An invalid query. The arguments are the error message and the name of the faulty field."""


class _Fields(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow", allow_inf_nan=False)


class Restriction(_Fields):
    player: Colour
    moves: list[str]
    until_depth: Visits


class Overrides(_Fields):
    report_analysis_winrates_as: Viewer = "BLACK"
    max_time: Annotated[float, Field(ge=0)] | None = None
    max_visits: Visits | None = None
    wide_root_noise: float = 0
    """An option that has no effect. It is accepted because clients always send it."""


class Query(_Fields):
    id: str
    board_x_size: Side
    board_y_size: Side
    moves: Stones
    rules: Annotated[KataGoRules, BeforeValidator(KataGoRules.read)]
    white_handicap_bonus: HandicapBonus | None = None
    initial_stones: Stones = []
    initial_player: Colour | None = None
    komi: Annotated[float, Field(ge=-150, le=150, multiple_of=0.5)] | None = None
    analyze_turns: Annotated[list[int], Field(max_length=MOST_MOVES + 1)] | None = None
    max_visits: Visits | None = None
    analysis_pv_len: Annotated[int, Field(ge=1, alias="analysisPVLen")] = 15
    include_ownership: bool = False
    include_moves_ownership: bool = False
    include_policy: bool = False
    include_no_result_value: bool = False
    allow_moves: Annotated[list[Restriction], Field(max_length=2)] = []
    avoid_moves: Annotated[list[Restriction], Field(max_length=100)] = []
    priority: int = 0
    priorities: list[int] | None = None
    report_during_search_every: Annotated[float, Field(gt=0)] | None = None
    override_settings: Overrides = Overrides()

    @classmethod
    def read(cls, content: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            message = fault["msg"].removeprefix("Value error, ")
            raise QueryError(message, str(fault["loc"][0])) from None

    def warnings(self) -> dict[str, str]:
        """Return a warning for each field that is ignored, or is not followed exactly."""
        overrides = self.override_settings.model_extra or {}
        unused = [*(self.model_extra or {}), *(f"overrideSettings.{name}" for name in overrides)]
        about_rules = {"rules": self.rules.warning} if self.rules.warning else {}
        return about_rules | dict.fromkeys(unused, "Unexpected or unused field")

    def state(self) -> MatchState:
        """Return the game with all the query's moves.

        Like KataGo, this accepts suicide, a move out of turn, and the immediate recapture of a ko.
        """
        if self.board_x_size != self.board_y_size:
            raise QueryError("Must be the same as boardXSize", "boardYSize")
        with blaming("initialStones"):
            stones = {self._action(vertex): colour for colour, vertex in self.initial_stones}
            black, white = (tuple(p for p in stones if stones[p] == c) for c in (BLACK, WHITE))
            after_handicap = WHITE if len(black) > 1 and not white else BLACK
            first = self.initial_player or (self.moves[0][0] if self.moves else after_handicap)
            komi = self.rules.default_komi if self.komi is None else self.komi
            state = MatchState(self.board_x_size, komi, self.rules.nearest, black, white, first)
            game = state.game()
        with blaming("moves"):
            moves = tuple((colour, self._action(vertex)) for colour, vertex in self.moves)
            return replace(state, moves=moves, edits=tuple(self._ko_edits(game)))

    def position(self, whole_game: MatchState, turn: int) -> MatchState:
        """Return the position after the first `turn` moves of the game that `state` returned."""
        state, rules = whole_game.until(turn), self.rules
        if self.white_handicap_bonus:
            rules = rules.model_copy(update={"white_handicap_bonus": self.white_handicap_bonus})
        extra = rules.handicap_points(state.handicap) - handicap_points(state.rules, state.handicap)
        # A ko that the next move retakes is still forbidden in this position.
        edits = tuple(edit for edit in state.edits if edit.after_moves < turn)
        return replace(state, komi=state.komi + extra, edits=edits)

    def _ko_edits(self, game: Game) -> Iterator[Edit]:
        """Play the query's moves in `game`, and raise ValueError at the first illegal one.

        Before each immediate recapture of a ko, yield an edit that leaves the board as it is. The
        game's history then starts afresh, which makes the recapture legal.
        """
        for number, (colour, vertex) in enumerate(self.moves):
            action = self._action(vertex)
            if colour != game.to_move:
                game.play(game.pass_action, lenient=True)
            try:
                game.play(action, lenient=True, suicide=True)
            except ValueError:
                board = game.stones()
                black, white = (np.flatnonzero(board == c).tolist() for c in (BLACK, WHITE))
                game = Game(game.size, game.komi, black=black, white=white, first=colour)
                try:
                    game.play(action)
                except ValueError:
                    raise ValueError(f"Illegal move {number}: {vertex}") from None
                yield Edit(number, tuple(black), tuple(white), colour, 0)

    def turns(self) -> list[tuple[int, int]]:
        """Return the positions to analyse, as pairs of a turn number and its priority.

        Turn n is the position after the first n moves of the query.
        """
        turns = [len(self.moves)] if self.analyze_turns is None else self.analyze_turns
        for turn in turns:
            if not 0 <= turn <= len(self.moves):
                raise QueryError(f"Invalid turn number: {turn}", "analyzeTurns")
        priorities = [self.priority] * len(turns) if self.priorities is None else self.priorities
        if len(priorities) != len(turns):
            raise QueryError("Must be as long as analyzeTurns", "priorities")
        return list(dict(zip(turns, priorities, strict=True)).items())

    def avoid(self) -> list[Avoid]:
        size = self.board_x_size
        with blaming("avoidMoves"):
            rules = [
                Avoid(each.player, frozenset(map(self._action, each.moves)), each.until_depth)
                for each in self.avoid_moves
            ]
        with blaming("allowMoves"):
            return rules + [
                Avoid.all_but(each.player, map(self._action, each.moves), size, each.until_depth)
                for each in self.allow_moves
            ]

    def _action(self, vertex: str) -> int:
        size, pair = self.board_x_size, re.fullmatch(r"\((\d\d?), ?(\d\d?)\)", vertex, re.ASCII)
        if pair and max(map(int, pair.groups())) < size:
            return int(pair[2]) * size + int(pair[1])
        try:
            return from_vertex(vertex, size)
        except ValueError:
            raise ValueError(f"Could not parse board location: {vertex!a:.40}") from None


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """Turn a `ValueError` or `KeimaError` inside the context into a `QueryError` for `field`."""
    try:
        yield
    except (ValueError, KeimaError) as error:
        raise QueryError(str(error), field) from None
