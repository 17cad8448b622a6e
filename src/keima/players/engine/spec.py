"""The description of a player, from which a bot is started."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from keima._native.search import Rule
from keima.base.errors import KeimaError
from keima.base.files import path_digest
from keima.base.plugins import load_plugin
from keima.base.settings import Resources
from keima.games import find_game
from keima.models.model_paths import SHIPPED_ZERO, SIZES, is_one_model, shipped_models, size_of
from keima.networks.model_files import WEIGHTS, describe
from keima.networks.rollout import RolloutPolicy
from keima.players.engine.bot import Bot, PlayerBot
from keima.players.engine.external import GtpBot, UciBot
from keima.players.engine.go_bot import GoBot
from keima.players.engine.go_session import LoadedModels
from keima.players.engine.loading import load_engine, load_go_models, load_network
from keima.players.engine.search_bot import SearchBot
from keima.players.engine.settings import EngineSettings
from keima.players.player import Player
from keima.players.policy import RandomPlayer, after_state_player
from keima.players.searching import uniform_evaluator

PROTOCOLS = {"gtp": "go", "uci": "chess", "usi": "shogi"}
_GAMES = {protocol: (game,) for protocol, game in PROTOCOLS.items()} | {
    "stockfish": ("chess",),
    "fairy-stockfish": ("shogi", "chess"),
    "uniform": ("chess", "shogi"),
    "random": ("go", "chess", "shogi"),
}
# The settings of Zero's search. A match's stored identity includes them only if they are set.
LATER_KEYS = {
    "method",
    "exploration_base",
    "untried_value",
    "considered",
    "value_scale",
    "fill_eyes",
    "score_weight",
    "untried_reduction",
    "rollout_share",
    "lower_bound",
}
CLUSTER_KEYS = {"cluster", "rollout_workers", "network_workers", "worker_gpus", "in_flight"}
_OPTIONAL_KEYS = {*LATER_KEYS, *CLUSTER_KEYS, "ensemble", "temperature", "engine"}
# The settings of rollouts and of the 2016 paper's separate networks.
ALPHAGO_KEYS = {
    *("uses", "mixing", "reply_share", "priors", "prior_temperature", "expansion_threshold"),
}
_MODELS = ("rollout-policy", "sl-policy", "rl-policy", "value")


@dataclass(frozen=True)
class PlayerSpec:
    """The description of a player. It can be sent to another process and started there."""

    name: str
    kind: str
    settings: EngineSettings = field(default_factory=EngineSettings)
    out: Path | None = None
    """The folder that holds the player's models, or the folder of its single model."""
    command: tuple[str, ...] = ()
    for_board: Callable[[int], "PlayerSpec"] | None = field(default=None, compare=False)
    """A function that returns the spec for a board size, if the models depend on the size."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """The KEY=VALUE options of a Stockfish player or a plug-in."""
    is_plugin: bool = False
    """Whether the player is a plug-in, in which case `kind` is the plug-in's name."""
    as_first_released: Callable[[], "PlayerSpec"] | None = field(default=None, compare=False)
    """A function that returns the spec that an older stored match may have used for this player.

    That spec uses neither the recipe's `zero.search` settings nor the policy-value network.
    """

    @property
    def games(self) -> tuple[str, ...]:
        """The games that the player can play, with its default game first."""
        if self.kind == "zero" and self.out:
            return (describe(self.out).game,)
        return _GAMES.get(self.kind, ("go",))

    def check_game(self, game: str) -> None:
        if game not in self.games:
            if self.out == SHIPPED_ZERO:
                raise KeimaError(f"No network is pretrained for {game}. Name one: zero,from=DIR.")
            own = " and ".join(self.games).replace("go", "Go")
            wanted = game.replace("go", "Go")
            raise KeimaError(f"{self.name} plays {own}. Name a player of {wanted}.")

    def on_board(self, size: int) -> "PlayerSpec":
        return replace(self.for_board(size), name=self.name) if self.for_board else self

    def start(self, seed: int = 0, patience: float = 300, game: str = "go") -> Bot[Any]:
        self.check_game(game)
        seed, spec, out = seed + self.settings.seed, find_game(game), self.out
        own = self.settings.model_copy(update={"seed": seed})
        if command := [word.replace("{seed}", str(seed)) for word in self.command]:
            is_gtp = spec.protocol == "gtp"
            return (
                GtpBot(command, patience) if is_gtp else UciBot(command, spec, self.keys, patience)
            )
        if self.kind == "random":
            return PlayerBot(RandomPlayer(spec.random_action), seed)
        if out and self.is_plugin:
            return PlayerBot(_plugin_player(self.kind, out, *self.keys.items()), seed, size_of(out))
        if game != "go":
            network = (
                load_network(out, own.devices, own.threads) if out else uniform_evaluator(spec)
            )
            return SearchBot(spec, network, own)
        if own.engine:
            return GoBot(load_engine(own.engine, patience), own)
        if out is None:
            return GoBot(LoadedModels(RolloutPolicy.uniform(), rule=Rule.UCT), own)
        if self.kind == "q":
            value = load_network(out / "value", own.devices, own.threads, size=size_of(out))
            return PlayerBot(after_state_player(value), seed, size_of(out))
        models = load_go_models(out, own)
        if own.cluster:
            from keima.players.engine.ray_workers import ray_workers

            models = replace(models, workers=ray_workers(out, self.settings))
        return GoBot(models, own)

    @property
    def size(self) -> int | None:
        """The board size that the player's models were trained for, if that fixes its board.

        It is None for pretrained models that are chosen by the board size instead.
        """
        is_own = self.out and self.out not in map(shipped_models, SIZES)
        if self.out and is_one_model(self.out) and describe(self.out).fits_any_board:
            return size_of(self.out) if self.kind == "zero" else None
        return size_of(self.out) if self.out and is_own else None

    def budget(self, has_clock: bool) -> str:
        """Return the player's budget for each move as text, such as "100 sims, 2 s"."""
        sims, seconds = self.settings.sims, self.settings.time_limit(has_clock)
        if self.command or self.kind == "random" or sims == 0:
            return ", ".join(f"{key} {text}" for key, text in self.keys.items())
        limits = [f"{sims} sims"] * bool(sims) + [f"{seconds:g} s"] * math.isfinite(seconds)
        return ", ".join(limits)

    def used_settings(self) -> dict[str, Any]:
        is_one_network = self.settings.engine or (self.out and is_one_model(self.out))
        is_joint = self.kind == "uniform" or is_one_network
        unused = ALPHAGO_KEYS if is_joint else {"rollout_share"}
        return self.settings.model_dump(exclude={"simulations", *unused})

    def identity(self) -> dict[str, Any]:
        """Return everything that determines how the player plays, for storing with a match."""
        folders = [self.out / name for name in (*_MODELS, WEIGHTS)] if self.out else []
        if self.is_plugin:
            folders.append(Path(inspect.getfile(load_plugin(self.kind, self.keys).func)))
        return {
            "name": self.name,
            "kind": self.kind,
            "command": [*self.command, *map("=".join, self.keys.items())],
            "settings": self.settings.model_dump(mode="json", exclude=_OPTIONAL_KEYS)
            | self.settings.model_dump(mode="json", include=_OPTIONAL_KEYS, exclude_defaults=True),
            "models": [path_digest(folder) for folder in folders if folder.exists()],
        }


@cache
def _plugin_player(name: str, out: Path, *settings: tuple[str, str]) -> Player:
    from keima.players.variants import Models  # torch is slow to import

    player: Player = load_plugin(name, dict(settings))(Models(out, None, Resources(cores=1)))
    return player
