"""The settings of the games that networks are trained on."""

import math
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from keima.base.settings import BoardSize, Count, Settings, Share, Total


class ValueGamesSettings(Settings):
    games: Annotated[Total, Field(ge=3)] = 30_000_000
    """The number of self-play games. Paper: over 30M."""
    games_per_block: Total = 2_000
    """The number of games played as one batch. Work is divided and resumed in these blocks."""
    latest_random_move: Count | None = None
    """The latest move number for a game's one random move. null scales the paper's 450 by area."""
    positions_per_game: Count = 1
    """Positions per game: one after the random move, more up to `latest_random_move`. Paper: 1."""
    random_share: Share = 0.0
    """The share of moves that are extra random ones, to show the network bad moves. Paper: 0."""
    held_out_every: Annotated[Total, Field(ge=3)] = 100
    """One in this many games goes to the validation split, and another to the test split."""

    def extent(self) -> set[str]:
        return {"games"}


class SelfPlaySettings(Settings):
    games: Total = 25_000
    """The number of self-play games in a generation. Paper: 25,000."""
    games_per_block: Total = 64
    """The number of games played as one batch. Work is divided and resumed in these blocks."""
    sampled_moves: NonNegativeInt = 30
    """The number of first moves sampled by visit count. Then the best move is played. Paper: 30."""
    full_search_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of moves fully searched and trained on (playout cap randomisation). Paper: 1."""
    fast_simulations: Total = 100
    """The number of simulations for the moves outside `full_search_share`, which are not learnt."""
    played_out_share: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The share of games with no resignation, which show when resigning is safe. Paper: 0.1."""
    wrong_resignations: Share = 0.05
    """The largest share of no-resignation games whose winner would have resigned. Paper: 0.05."""
    highest_threshold: Annotated[float, Field(ge=-1, le=0)] = -0.5
    """A player never resigns at a value above this. The paper gives no such limit."""
    move_cap: Annotated[int, Field(ge=2, le=10_000)] | None = None
    """The move limit. Go is then scored, others drawn. null is twice the area in Go, else 512."""
    winning_lead: PositiveInt | None = None
    """In chess and shogi, the lead in pawns that earns half a win at `move_cap`. Paper: null."""
    few_pieces_share: Share = 0.0
    """The share of chess or shogi games that start from a few random pieces. Paper: 0."""

    def may_resign(self, game: int) -> bool:
        """Return whether resignation is allowed in the game with this number.

        The games without resignation are spread evenly, and the first game is one of them.
        """
        return math.ceil(game * self.played_out_share) == math.ceil(
            (game + 1) * self.played_out_share
        )


class PolicyGamesSettings(Settings):
    """The settings of games in which a network plays itself by its policy alone, with no search."""

    handicap_share: Share = 0.3
    """The share of the games that have a handicap, which is from two to nine stones."""
    temperature: PositiveFloat = 0.4
    """The temperature at which moves are sampled after a game's opening. The opening uses 1."""
    random_share: Share = 0.02
    """The share of random moves in an opening, so that the network sees what bad moves lead to."""


class PolicyValueGamesSettings(PolicyGamesSettings):
    games: Annotated[int, Field(ge=0, le=10**12)] = 0
    """The number of self-play games. The model that `policy_value.start` names plays them."""
    games_per_block: Total = 1_000
    """The number of games played as one batch. Work is divided and resumed in these blocks."""
    sizes: Annotated[tuple[BoardSize, ...], Field(min_length=1)] = (19, 13, 19, 9)
    """The board sizes. Each block of `games_per_block` games takes the next size in the list."""
    held_out_every: Annotated[Total, Field(ge=2)] = 100
    """One in this many games goes to the validation split."""

    def extent(self) -> set[str]:
        return {"games"}


class LabelsSettings(PolicyGamesSettings):
    teacher: str = "shipped"
    """The model that labels the positions: `shipped` (pretrained), a folder or an MLflow model."""
    engine: str | None = None
    """The command of a teacher engine such as KataGo. Write `{teacher}` for its network folder."""
    teacher_simulations: NonNegativeInt = 0
    """The number of simulations in the teacher's search of a position. 0 means no search."""
    student: str = "shipped"
    """The network whose games and searches supply positions: `shipped`, a folder or MLflow URI."""
    positions: Total = 1_000_000
    """The number of positions to label."""
    positions_per_block: Annotated[Total, Field(ge=16)] = 2_000
    """The number of positions chosen together. Work is divided and resumed in these blocks."""
    other_sizes: tuple[BoardSize, ...] = (9, 13, 9)
    """The board sizes to label besides `ingest.size`. Blocks of positions take them in turn."""
    other_sizes_share: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """The share of the positions that are on the boards of `other_sizes`."""
    validation_share: Annotated[float, Field(gt=0, le=0.5)] = 0.005
    """The share of the positions of size `ingest.size` that come from the validation games."""
    leaf_share: Annotated[float, Field(ge=0, le=0.4)] = 0.15
    """The share of the training positions that are leaves of the student's searches."""
    sibling_share: Annotated[float, Field(ge=0, le=0.4)] = 0.15
    """The share of training positions made by trying several moves from the same position."""
    archive_share: Share = 0.7
    """Leaves and siblings aside, the share of positions from archives, not the student's games."""
    positions_per_game: Count = 48
    """The maximum number of positions that are taken from one of the student's games."""
    student_simulations: Total = 16
    """The number of simulations in each search by the student whose leaves are to be labelled."""
    fair_komi_share: Share = 0.5
    """The share of the training positions whose komi is changed to make the game nearly even."""
    setup_share: Share = 0.1
    """The share of the training positions that are given as set up, without their earlier moves."""

    @model_validator(mode="after")
    def _check_engine(self) -> Self:
        """Refuse an `engine` command that does not contain the placeholder `{teacher}`.

        The placeholder stands for the folder that holds the engine's network. DVC tracks that
        folder, so the run records which network made its labels.
        """
        if self.engine is not None and "{teacher}" not in self.engine:
            raise ValueError(
                "put the engine's network in the folder labels.teacher, "
                "and write that folder as {teacher} in labels.engine"
            )
        return self

    def extent(self) -> set[str]:
        return {"positions"}
