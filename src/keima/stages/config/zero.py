"""The settings of AlphaGo Zero's loop of self-play and training.

In their descriptions, "Paper" is AlphaGo Zero (2017), whose values are the defaults.
"""

from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, model_validator

from keima.base.settings import BoardSize, Settings, Share, Total
from keima.games import import_game
from keima.games.spec import GameSpec
from keima.networks.settings import ENCODER_NAMES, ZeroArchitecture
from keima.search.settings import ZeroSearchSettings
from keima.training.selfplay.settings import SelfPlaySettings
from keima.training.settings import ZeroTrainingSettings


class GateSettings(Settings):
    games: Annotated[int, Field(ge=0, multiple_of=2)] = 400
    """The number of games between a new network and the best. 0 always accepts it. Paper: 400."""
    win_rate: Share = 0.55
    """The win rate that a new network must exceed to become the best. Paper: 0.55."""
    opening_moves: NonNegativeInt = 0
    """The number of seeded random moves that start each game. Paper: 0."""
    games_per_block: Total = 8
    """The number of games played as one batch. Work is divided and resumed in these blocks."""


class ZeroSettings(Settings):
    game: str = "go"
    """The game: `go`, `chess`, `shogi` (these two need OpenSpiel), or your own as `module:name`."""
    size: BoardSize = 19
    """The size of the Go board."""
    start: str = "scratch"
    """Start from `scratch` (paper), `archives` (see `zero_start`), `shipped`, folder or MLflow."""
    window: Total = 20
    """The number of recent generations whose games are trained on. Paper: 500,000 games."""
    symmetries: bool = True
    """Whether training and search rotate and reflect positions. Paper: true; AlphaZero: false."""
    network: ZeroArchitecture = ZeroArchitecture()
    search: ZeroSearchSettings = ZeroSearchSettings()
    self_play: SelfPlaySettings = SelfPlaySettings()
    training: ZeroTrainingSettings = ZeroTrainingSettings()
    gate: GateSettings = GateSettings()

    @property
    def spec(self) -> GameSpec[Any]:
        return import_game(self.game)

    @property
    def board(self) -> int:
        return self.spec.size or self.size

    @model_validator(mode="after")
    def _check_gate(self) -> Self:
        if self.gate.games and not (self.symmetries or self.gate.opening_moves):
            raise ValueError("with no symmetries, the gate's games need opening_moves to differ")
        return self

    @model_validator(mode="after")
    def _check_game(self) -> Self:
        network, play = self.network, self.self_play
        spec = self.spec
        chosen = {
            "size": self.size != ZeroSettings.model_fields["size"].default,
            "start: archives": self.start == "archives",
            f"network.policy_head: {network.policy_head}": True,
            f"network.value_head: {network.value_head}": network.learns_ownership,
            "network.encoder": network.encoder not in ENCODER_NAMES,
            "network.history": network.history != ZeroArchitecture().history,
            "self_play.winning_lead": play.winning_lead is not None,
            "self_play.few_pieces_share": play.few_pieces_share > 0,
        }
        refused = [name for name, is_set in chosen.items() if is_set and name not in spec.options]
        if self.symmetries and len(spec.action_images(self.board)) == 1:
            refused.append("symmetries: true")
        is_new = self.start in ("scratch", "archives")
        if self.search.score_weight and is_new and network.value_head != "score":
            raise ValueError("search.score_weight needs network.value_head: score")
        if refused:
            raise ValueError(f"{refused[0]} does not suit {spec.name}")
        return self
