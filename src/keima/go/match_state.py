"""The state of a game of Go as a GUI or a match needs it.

Unlike a `Game`, it knows the rule set and the handicap, and allows moves out of turn and undo.
"""

from dataclasses import dataclass, replace
from itertools import cycle, takewhile
from typing import Self

from keima.go import BLACK, WHITE, Game
from keima.go.record import Record
from keima.go.scoring import ALLOW_SUICIDE, Rules, handicap_points

Move = tuple[int, int]
"""A move, as (colour, action)."""


def opponent(colour: int) -> int:
    return BLACK + WHITE - colour


@dataclass(frozen=True)
class Edit:
    """The whole board after stones were added or removed in mid-game, as an SGF file may do."""

    after_moves: int
    black: tuple[int, ...]
    white: tuple[int, ...]
    to_move: int
    black_added: int
    """How much the edit changed the number of Black's stones minus White's stones on the board."""


@dataclass(frozen=True)
class MatchState:
    size: int = 19
    komi: float = 7.5
    rules: Rules = "chinese"
    black_setup: tuple[int, ...] = ()
    white_setup: tuple[int, ...] = ()
    first: int = BLACK
    moves: tuple[Move, ...] = ()
    edits: tuple[Edit, ...] = ()

    @classmethod
    def of(cls, record: Record, rules: Rules) -> Self:
        colours = cycle((record.first, opponent(record.first)))
        moves = tuple(zip(colours, record.actions, strict=False))
        setup = (record.black_setup, record.white_setup)
        return cls(record.size, record.komi, rules, *setup, record.first, moves)

    @property
    def pass_action(self) -> int:
        return self.size**2

    @property
    def to_move(self) -> int:
        if self.edits and self.edits[-1].after_moves == len(self.moves):
            return self.edits[-1].to_move
        return opponent(self.moves[-1][0]) if self.moves else self.first

    @property
    def is_over(self) -> bool:
        return [action for _, action in self.moves[-2:]] == [self.pass_action] * 2

    def has_just_passed(self, colour: int) -> bool:
        return self.moves[-1:] == ((colour, self.pass_action),)

    def cleared(self) -> Self:
        return type(self)(self.size, self.komi, self.rules)

    def with_handicap(self, stones: list[int]) -> Self:
        """Return a new game with these handicap stones. Raise ValueError if they are illegal."""
        state = replace(self.cleared(), black_setup=tuple(stones), first=WHITE)
        state.game()
        return state

    def after(self, colour: int, action: int) -> Self:
        """Return the state after a move, or raise ValueError if the move is illegal.

        The superko rule is not enforced, so the move may repeat an earlier position.
        """
        self.game(colour).play(action, lenient=True, suicide=self.rules in ALLOW_SUICIDE)
        return replace(self, moves=(*self.moves, (colour, action)))

    def until(self, moves: int) -> Self:
        """Return the state after the first `moves` moves."""
        kept = self.moves[:moves]
        edits = tuple(edit for edit in self.edits if edit.after_moves <= len(kept))
        return replace(self, moves=kept, edits=edits)

    def since_last_edit(self) -> Self:
        """Return this game as if it had begun when stones were last added or removed in mid-game.

        The board at that time becomes the starting position, and only the later moves are kept.
        """
        if not self.edits:
            return self
        edit = self.edits[-1]
        setup = edit.black, edit.white, edit.to_move
        return type(self)(self.size, self.komi, self.rules, *setup, self.moves[edit.after_moves :])

    @property
    def played_handicap(self) -> list[Move]:
        """The handicap stones that were given as moves: Black's consecutive moves at the start.

        The list is empty if there are fewer than two, or if the game began with White stones.
        """
        run = list(takewhile(lambda m: m[0] == BLACK and m[1] != self.pass_action, self.moves))
        return run if len(run) > 1 and not self.white_setup else []

    def record(self, to_move: int | None = None) -> Record:
        """Return the game as a Record, in which the colours alternate.

        Black's consecutive first moves become handicap stones, and a skipped turn becomes a pass.
        """
        if self.edits:
            return self.since_last_edit().record(to_move)
        run = self.played_handicap
        moves, to_move = self.moves[len(run) :], to_move or self.to_move
        first = expected = moves[0][0] if moves else to_move
        actions: list[int] = []
        for colour, action in moves:
            if colour == expected:
                expected = BLACK + WHITE - colour
            else:
                actions.append(self.pass_action)
            actions.append(action)
        actions += [] if to_move == expected else [self.pass_action]
        black = tuple(sorted([*self.black_setup, *(action for _, action in run)]))
        setup = black, self.white_setup, first
        # `after` has already checked each move against the rules in force when it was played.
        return Record(self.size, self.komi, tuple(actions), *setup, allows_suicide=True)

    def game(self, to_move: int | None = None) -> Game:
        """Return the position as a Game.

        Its komi is adjusted so that area scoring gives the same winner as this match's rules.
        """
        return replace(self.record(to_move), komi=self.area_komi(to_move)).replay()

    @property
    def handicap(self) -> int:
        """The number of handicap stones.

        It is 0 if the first moves are several of Black's and then several of White's, since that is
        how a GUI sets up an arbitrary position.
        """
        played = len(self.played_handicap)
        stones = len(self.black_setup) + played
        is_position = [colour for colour, _ in self.moves[played : played + 2]] == [WHITE, WHITE]
        return 0 if stones < 2 or played > 9 or is_position or self.white_setup else stones

    @property
    def white_bonus(self) -> float:
        """The komi, plus White's compensation for the handicap stones."""
        return self.komi + handicap_points(self.rules, self.handicap)

    @property
    def black_played_more(self) -> int:
        """The number of stones that Black has played or set up, minus the number that White has."""
        played = [colour for colour, action in self.moves if action != self.pass_action]
        setup = len(self.black_setup) - len(self.white_setup)
        setup += sum(edit.black_added for edit in self.edits)
        return setup + played.count(BLACK) - played.count(WHITE)

    def area_komi(self, to_move: int | None = None) -> float:
        """Return the komi at which area scoring gives the same winner as this match's rules.

        This matters under Japanese rules, which count territory: a side's area score exceeds its
        territory score by the number of stones that it has played.
        """
        if self.rules != "japanese":
            return self.white_bonus
        # Either side may play the last stone of the game, so the side to move counts half of it.
        last_stone = 0.5 if (to_move or self.to_move) == BLACK else -0.5
        return self.komi + self.black_played_more + last_stone
