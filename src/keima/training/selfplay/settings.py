"""The settings of the games that networks are trained on."""

import math
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from keima.base.settings import BoardSize, Settings, Share


class ValueGamesSettings(Settings):
    games: Annotated[int, Field(ge=3)] = 30_000_000
    """The number of self-play games. Paper: over 30M."""
    games_per_block: PositiveInt = 2_000
    """The number of games played in one batch. A block is the unit of sharding and resuming."""
    latest_random_move: PositiveInt | None = None
    """The latest move that can be the random one. null scales the paper's 450 to the board."""
    positions_per_game: PositiveInt = 1
    """The number of positions per game. Extras are later, up to `latest_random_move`. Paper: 1."""
    random_share: Share = 0.0
    """The share of other moves that are random, so `q`'s network sees bad moves. Paper: 0."""
    held_out_every: Annotated[int, Field(ge=3)] = 100
    """One in this many games goes to the validation split, and another to the test split."""

    def extent(self) -> set[str]:
        return {"games"}


class SelfPlaySettings(Settings):
    games: PositiveInt = 25_000
    """The number of self-play games in a generation. Paper: 25,000."""
    games_per_block: PositiveInt = 64
    """The number of games played in one batch. A block is the unit of sharding and resuming."""
    sampled_moves: NonNegativeInt = 30
    """The number of opening moves sampled by visit count. Later moves are the best. Paper: 30."""
    full_search_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of moves with a full search and a target (playout cap randomisation). Paper: 1."""
    fast_simulations: PositiveInt = 100
    """The number of simulations for a move that gets no full search, and so no target."""
    played_out_share: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The share of games with no resignation, which show when resigning is safe. Paper: 0.1."""
    wrong_resignations: Share = 0.05
    """The maximum share of played-out games whose winner would have resigned. Paper: 0.05."""
    highest_threshold: Annotated[float, Field(ge=-1, le=0)] = -0.5
    """The upper limit of the resignation threshold. The paper gives no limit."""
    move_cap: Annotated[int, Field(ge=2, le=10_000)] | None = None
    """The move limit, where Go is scored and others drawn. null: twice Go's points, or else 512."""
    winning_lead: PositiveInt | None = None
    """In chess and shogi, the lead in pawns that earns half a win at the move cap. Paper: null."""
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
    """How a policy-value network's policy plays against itself."""

    handicap_share: Share = 0.3
    """The share of the games that have a handicap, which is from two to nine stones."""
    temperature: PositiveFloat = 0.4
    """The temperature of the moves after a game's opening. The opening has a temperature of 1."""
    random_share: Share = 0.02
    """The share of random moves in an opening, so that the network sees what bad moves lead to."""


class PolicyValueGamesSettings(PolicyGamesSettings):
    games: NonNegativeInt = 0
    """The number of self-play games. `policy_value.start` plays them, so it must name a model."""
    games_per_block: PositiveInt = 1_000
    """The number of games played in one batch. A block is the unit of sharding and resuming."""
    sizes: Annotated[tuple[BoardSize, ...], Field(min_length=1)] = (19, 13, 19, 9)
    """The board sizes, which the blocks of games use in turn."""
    held_out_every: Annotated[int, Field(ge=2)] = 100
    """One in this many games goes to the validation split."""

    def extent(self) -> set[str]:
        return {"games"}


class LabelsSettings(PolicyGamesSettings):
    teacher: str = "shipped"
    """The model that labels the positions: `shipped`, a folder or an MLflow model."""
    engine: str | None = None
    """The command of an analysis engine, such as KataGo, whose network is in `{teacher}`."""
    teacher_simulations: NonNegativeInt = 0
    """The number of simulations in the teacher's search of a position. 0 means no search."""
    student: str = "shipped"
    """The policy-value network whose games and searches supply positions, named like `teacher`."""
    positions: PositiveInt = 1_000_000
    """The number of positions to label."""
    positions_per_block: Annotated[int, Field(ge=16)] = 2_000
    """The number of positions chosen together. A block is the unit of sharding and resuming."""
    other_sizes: tuple[BoardSize, ...] = (9, 13, 9)
    """The board sizes other than that of `ingest`. Their blocks use these sizes in turn."""
    other_sizes_share: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """The share of the blocks that use `other_sizes`."""
    validation_share: Annotated[float, Field(gt=0, le=0.5)] = 0.005
    """The share of a main-board block that comes from the archives' validation split."""
    leaf_share: Annotated[float, Field(ge=0, le=0.4)] = 0.15
    """The share of the training positions that are leaves of the student's searches."""
    sibling_share: Annotated[float, Field(ge=0, le=0.4)] = 0.15
    """The share of the training positions that follow other moves of one position."""
    archive_share: Share = 0.7
    """The archives' share of the remaining positions. The student's games supply the rest."""
    positions_per_game: PositiveInt = 48
    """The maximum number of positions that are taken from one of the student's games."""
    student_simulations: PositiveInt = 16
    """The number of simulations in each of the student's searches that supply leaves."""
    fair_komi_share: Share = 0.5
    """The share of the training positions whose komi is changed to make the game nearly even."""

    @model_validator(mode="after")
    def _check_engine(self) -> Self:
        """Refuse an `engine` command that does not refer to the teacher's folder as `{teacher}`.

        DVC tracks that folder, so the run records which network made its labels.
        """
        if self.engine is not None and "{teacher}" not in self.engine:
            raise ValueError(
                "put the engine's network in the folder labels.teacher, "
                "and write that folder as {teacher} in labels.engine"
            )
        return self

    def extent(self) -> set[str]:
        return {"positions"}
