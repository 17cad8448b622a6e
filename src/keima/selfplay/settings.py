"""The settings of the games that networks are trained on."""

import math
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from keima.base.settings import BoardSize, Settings, Share


class ValueGamesSettings(Settings):
    games: Annotated[int, Field(ge=3)] = 30_000_000
    """Paper: over 30M."""
    games_per_block: PositiveInt = 2_000
    """Games played in one batch. A block is the unit of sharding and of resuming."""
    latest_random_move: PositiveInt | None = None
    """The random move is one of the first so many. null scales the paper's 450 to the board."""
    positions_per_game: PositiveInt = 1
    """Others are drawn from those that follow the first, up to the same limit. Paper: 1."""
    random_share: Share = 0.0
    """Of all other moves, so that the `q` player's network has seen bad ones. Paper: 0."""
    held_out_every: Annotated[int, Field(ge=3)] = 100
    """Of every so many games, one goes to the validation split and one to the test split."""

    def extent(self) -> set[str]:
        return {"games"}


class SelfPlaySettings(Settings):
    games: PositiveInt = 25_000
    """In a generation. Paper: 25,000."""
    games_per_block: PositiveInt = 64
    """Games played in one batch. A block is the unit of sharding and of resuming."""
    sampled_moves: NonNegativeInt = 30
    """The first so many are drawn by their visits, and later ones are the best. Paper: 30."""
    full_search_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Playout cap randomisation: other moves get a fast search, and no target. Paper: 1."""
    fast_simulations: PositiveInt = 100
    """For those other moves."""
    played_out_share: Annotated[float, Field(gt=0, le=1)] = 0.1
    """Games in which nobody may resign. They show when it is safe. Paper: 0.1."""
    wrong_resignations: Share = 0.05
    """The most of those games whose winner may have fallen below the threshold. Paper: 0.05."""
    highest_threshold: Annotated[float, Field(ge=-1, le=0)] = -0.5
    """Nobody resigns at a better value. The paper gives no limit."""
    move_cap: Annotated[int, Field(ge=2, le=10_000)] | None = None
    """Go is then scored, and the others drawn. null is twice Go's points, or else 512."""
    winning_lead: PositiveInt | None = None
    """In chess and shogi, a side so many pawns ahead at the cap gets half a win. Paper: null."""
    few_pieces_share: Share = 0.0
    """Games of chess or shogi that start from a random position with few pieces. Paper: 0."""

    def may_resign(self, game: int) -> bool:
        """The others are spread evenly, and the first game is one of them."""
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
    """Self-play games by the policy of `policy_value.start`, which must then name a model."""
    games_per_block: PositiveInt = 1_000
    """Games played in one batch. A block is the unit of sharding and of resuming."""
    sizes: Annotated[tuple[BoardSize, ...], Field(min_length=1)] = (19, 13, 19, 9)
    """The blocks take these boards in turn."""
    held_out_every: Annotated[int, Field(ge=2)] = 100
    """Of every so many games, one goes to the validation split."""

    def extent(self) -> set[str]:
        return {"games"}


class LabelsSettings(PolicyGamesSettings):
    teacher: str = "shipped"
    """The model that labels the positions: `shipped`, a folder or an MLflow model."""
    engine: str | None = None
    """The command of an analysis engine such as KataGo, which is then the teacher instead."""
    teacher_simulations: NonNegativeInt = 0
    """The teacher searches each position with so many simulations. With 0, it does not search."""
    student: str = "shipped"
    """The policy-value network whose games and searches supply positions, named like `teacher`."""
    positions: PositiveInt = 1_000_000
    """The number of positions to label."""
    positions_per_block: Annotated[int, Field(ge=16)] = 2_000
    """Positions that are chosen together. A block is the unit of sharding and of resuming."""
    other_sizes: tuple[BoardSize, ...] = (9, 13, 9)
    """Boards other than that of `ingest`. Their blocks take these sizes in turn."""
    other_sizes_share: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """The share of the blocks that are on those boards."""
    validation_share: Annotated[float, Field(gt=0, le=0.5)] = 0.005
    """The share of a main-board block that comes from the archives' validation split."""
    leaf_share: Annotated[float, Field(ge=0, le=0.4)] = 0.15
    """The share of the training positions that are leaves of the student's searches."""
    sibling_share: Annotated[float, Field(ge=0, le=0.4)] = 0.15
    """The share of the training positions that follow other moves of one position."""
    archive_share: Share = 0.7
    """The archives' share of the remaining positions. The student's games supply the rest."""
    positions_per_game: PositiveInt = 48
    """The most positions that are taken from one of the student's games."""
    student_simulations: PositiveInt = 16
    """The simulations of each search that supplies leaves."""
    fair_komi_share: Share = 0.5
    """The share of the training positions whose komi is changed to make the game nearly even."""

    @model_validator(mode="after")
    def _check_teacher(self) -> Self:
        if self.engine is not None and self.teacher != "shipped":
            raise ValueError("name either a teacher or an engine, and not both")
        return self

    def extent(self) -> set[str]:
        return {"positions"}
