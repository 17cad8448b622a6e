"""The description of a player, from which a bot or a batched player is started."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from keima._native.search import Rule
from keima.base.errors import KeimaError
from keima.base.files import path_digest
from keima.base.plugins import load_plugin
from keima.base.progress import note_once
from keima.base.settings import Resources
from keima.games import find_game
from keima.models.resolve import PAPER_STAGES, StoredModel
from keima.networks.evaluator import Evaluator
from keima.networks.model_files import WEIGHTS
from keima.networks.rollout import RolloutPolicy
from keima.players.engine.bot import Bot, BotPlayer, PlayerBot
from keima.players.engine.external import GnuGoPlayer, GtpBot, UciBot
from keima.players.engine.go_bot import GoBot
from keima.players.engine.loaded_models import LoadedModels
from keima.players.engine.loading import load_engine, load_for_play, load_go_models
from keima.players.engine.search_bot import SearchBot
from keima.players.engine.settings import SEPARATE_NETWORK_KEYS, EngineSettings
from keima.players.player import Player
from keima.players.policy import RandomPlayer
from keima.players.searching import SearchPlayer, uniform_evaluator
from keima.players.variants import Models
from keima.search.interface import Evaluators

PROTOCOLS = {"gtp": "go", "uci": "chess", "usi": "shogi"}
_GAMES = {protocol: (game,) for protocol, game in PROTOCOLS.items()} | {
    "stockfish": ("chess",),
    "fairy-stockfish": ("shogi", "chess"),
    "uniform": ("chess", "shogi"),
    "random": ("go", "chess", "shogi"),
}
_PATIENCE = 300


@dataclass(frozen=True)
class PlayerSpec:
    """The description of a player. It can be sent to another process and started there."""

    name: str
    kind: str
    settings: EngineSettings = field(default_factory=EngineSettings)
    model: StoredModel | None = None
    command: tuple[str, ...] = ()
    """The command line of an external engine."""
    for_board: Callable[[int], "PlayerSpec"] | None = field(default=None, compare=False)
    """A function that returns the spec for a board size, if the model depends on the size."""
    keys: Mapping[str, Any] = field(default_factory=dict)
    """The KEY=VALUE options of a Stockfish player or a plug-in."""
    is_plugin: bool = False
    """Whether the player is a plug-in, in which case `kind` is the plug-in's name."""

    def bot(self, seed: int = 0, patience: float = _PATIENCE, game: str = "go") -> Bot[Any]:
        """Start a bot, which plays one game under any rules and clock."""
        self.check_game(game)
        seed, rules = seed + self.settings.seed, find_game(game)
        settings = self.settings.model_copy(update={"seed": seed})
        if command := [word.replace("{seed}", str(seed)) for word in self.command]:
            if rules.protocol == "gtp":
                return GtpBot(command, patience)
            return UciBot(command, rules, self.keys, patience)
        if self.kind in ("random", "q") or self.is_plugin:
            return PlayerBot(self.player(game), seed, self.model.only_size if self.model else None)
        if game != "go":
            return SearchBot(rules, self._network(game), settings)
        return GoBot(self._go_models(patience), settings)

    def player(self, game: str = "go") -> Player[Any]:
        """Start a player of many games in one batch, with the evaluators and settings of `bot`."""
        if self.kind == "random":
            return RandomPlayer(find_game(game).random_action)
        if self.kind == "gnugo":
            return GnuGoPlayer(self.command)
        if self.model and (self.is_plugin or self.kind == "q"):
            used = {"device": self.settings.devices, "precision": self.settings.precision}
            resources = Resources().model_copy(update=used | {"cores": self.settings.threads})
            models = Models(self.model.folder, None, resources)
            if self.kind == "q":
                return models.player("q", self.settings)
            plugin: Player[Any] = load_plugin(self.kind, self.keys)(models)
            return plugin
        if game != "go":
            return SearchPlayer(
                find_game(game), Evaluators.of(self._network(game)), self.settings.search()
            )
        if self.settings.cluster:  # its workers serve one tree at a time
            to_the_end = self.settings.model_copy(update={"resign": -1})
            return BotPlayer(replace(self, settings=to_the_end).bot())
        return self._go_models(_PATIENCE).player(self.settings)

    def folder_of(self, stage: str) -> Path | None:
        """Return the folder of this player's model from a kind of stage, such as `rl-policy`.

        The result is None if the player does not play with a model of that kind.
        """
        if not self.model:
            return None
        if self.model.is_single:
            return None if stage in PAPER_STAGES else self.model.folder
        uses = "v" if self.kind == "q" else self.settings.uses
        stages = {"r": "rollout-policy", "v": "value", "p": f"{self.settings.priors}-policy"}
        plays = self.is_plugin or stage in map(stages.get, uses)
        folder = self.model.folder / stage
        return folder if plays and (folder / WEIGHTS).exists() else None

    def announce(self) -> None:
        """Tell the user which model this player loads, unless it has been said already."""
        if self.model:
            note_once(f"{self.name} uses the model {self.model.name}.")

    @property
    def games(self) -> tuple[str, ...]:
        """The games that the player can play, with its default game first."""
        return (self.model.description.game,) if self.model else _GAMES.get(self.kind, ("go",))

    def check_game(self, game: str) -> None:
        if game in self.games:
            return
        if self.kind == "zero" and self.model and self.model.is_pretrained:
            raise KeimaError(f"No network is pretrained for {game}. Name one: zero,from=DIR.")
        own, wanted = " and ".join(self.games).replace("go", "Go"), game.replace("go", "Go")
        raise KeimaError(f"{self.name} plays {own}. Name a player of {wanted}.")

    def on_board(self, size: int) -> "PlayerSpec":
        return replace(self.for_board(size), name=self.name) if self.for_board else self

    @property
    def size(self) -> int | None:
        """The board size that the player chooses by default, or None if it has no preference."""
        if not self.model or (self.model.is_pretrained and self.for_board):
            return None
        return self.model.description.size if self.kind == "zero" else self.model.only_size

    def budget(self, has_clock: bool) -> str:
        """Return the player's budget for each move as text, such as "100 sims, 2 s"."""
        sims, seconds = self.settings.sims, self.settings.time_limit(has_clock)
        if self.command or self.kind == "random" or sims == 0:
            return ", ".join(f"{key} {text}" for key, text in self.keys.items())
        limits = [f"{sims} sims"] if sims else []
        if math.isfinite(seconds):
            limits.append(f"{seconds:g} s")
        return ", ".join(limits)

    def used_settings(self) -> dict[str, Any]:
        """Return the settings that have an effect with this player's networks."""
        is_joint = self.settings.engine or (self.model and self.model.is_single)
        unused = SEPARATE_NETWORK_KEYS if is_joint or self.kind == "uniform" else {"rollout_share"}
        return self.settings.model_dump(exclude={"simulations", *unused})

    def identity(self) -> dict[str, Any]:
        """Return everything that determines how the player plays, for storing with a match."""
        files = (
            [self.model.folder / name for name in (*PAPER_STAGES, WEIGHTS)] if self.model else []
        )
        if self.is_plugin:
            files.append(Path(inspect.getfile(load_plugin(self.kind, self.keys).func)))
        return {
            "name": self.name,
            "kind": self.kind,
            "command": [*self.command, *(f"{key}={text}" for key, text in self.keys.items())],
            "settings": self.settings.model_dump(mode="json"),
            "models": [path_digest(file) for file in files if file.exists()],
        }

    def _network(self, game: str) -> Evaluator[Any]:
        """Return the evaluator for a game other than Go, whose search uses no symmetries."""
        if not self.model:
            return uniform_evaluator(find_game(game))
        settings = self.settings.model_copy(update={"symmetries": 1, "ensemble": 1})
        return load_for_play(self.model.folder, settings)

    def _go_models(self, patience: float) -> LoadedModels:
        if self.settings.engine:
            return load_engine(self.settings.engine, patience)
        if not self.model:
            return LoadedModels(RolloutPolicy.uniform(), rule=Rule.UCT)
        models = load_go_models(self.model.folder, self.settings)
        if self.settings.cluster:
            from keima.players.engine.ray_workers import ray_workers

            return replace(models, workers=ray_workers(self.model.folder, self.settings))
        return models
