"""A player as described, before it is started."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from keima._native.search import Rule
from keima.base.errors import KeimaError
from keima.base.files import path_digest
from keima.engine.bot import Bot, PlayerBot
from keima.engine.engine import Engine
from keima.engine.external import GtpBot
from keima.engine.loading import load_after_state_player, load_models, load_zero
from keima.engine.session import LoadedModels
from keima.engine.settings import EngineSettings
from keima.engine.zero import ZeroEngine
from keima.networks.model_files import WEIGHTS, describe
from keima.networks.rollout import RolloutPolicy
from keima.players.policy import RandomPlayer
from keima.pretrained.model_paths import SHIPPED_ZERO, SIZES, shipped_models, size_of

PROTOCOLS = {"go": "gtp", "chess": "uci", "shogi": "usi"}
_GAMES = {kind: (game,) for game, kind in PROTOCOLS.items()} | {
    "stockfish": ("chess",),
    "fairy-stockfish": ("shogi", "chess"),
    "uniform": ("chess", "shogi"),
    "random": ("go", "chess", "shogi"),
}
_MODELS = ("rollout-policy", "sl-policy", "rl-policy", "value")


@dataclass(frozen=True)
class PlayerSpec:
    """It can be sent to another process and started there."""

    name: str
    kind: str
    settings: EngineSettings = field(default_factory=EngineSettings)
    out: Path | None = None
    """The folder with its models, or that of its one model."""
    command: tuple[str, ...] = ()
    for_board: Callable[[int], "PlayerSpec"] | None = field(default=None, compare=False)
    """Describes it again, if its models depend on the board."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Of a Stockfish."""

    @property
    def games(self) -> tuple[str, ...]:
        """Those that it can play, with its usual one first."""
        if self.kind == "zero" and self.out:
            return (describe(self.out).game,)
        return _GAMES.get(self.kind, ("go",))

    def check_game(self, game: str) -> None:
        if game not in self.games:
            if self.out == SHIPPED_ZERO:
                raise KeimaError(f"No network is shipped for {game}. Name one: zero,from=DIR.")
            own = " and ".join(self.games).replace("go", "Go")
            wanted = game.replace("go", "Go")
            raise KeimaError(f"{self.name} plays {own}. Name a player of {wanted}.")

    def seeded_command(self, seed: int) -> list[str]:
        return [word.replace("{seed}", str(seed)) for word in self.command]

    def on_board(self, size: int) -> "PlayerSpec":
        return replace(self.for_board(size), name=self.name) if self.for_board else self

    def start(self, seed: int = 0, patience: float = 300) -> Bot:
        """For Go."""
        self.check_game("go")
        seed += self.settings.seed
        if self.command:
            return GtpBot(self.seeded_command(seed), patience)
        if self.kind == "random":
            return PlayerBot(RandomPlayer(), seed)
        chosen = self.settings.model_copy(update={"seed": seed})
        if self.out is None:
            return Engine(LoadedModels(RolloutPolicy.uniform(), rule=Rule.UCT), chosen)
        if self.kind == "zero":
            models = load_zero(self.out, chosen.devices, chosen.threads, chosen.symmetries)
            return ZeroEngine(models, chosen)
        if self.kind == "q":
            player = load_after_state_player(self.out, chosen.devices, chosen.threads)
            return PlayerBot(player, seed, size_of(self.out))
        models = load_models(self.out, chosen.uses, chosen.priors, chosen.devices, chosen.threads)
        return Engine(models, chosen)

    @property
    def size(self) -> int | None:
        """The board that its models learnt on, unless they are shipped ones, which go by it."""
        is_own = self.out and self.out not in map(shipped_models, SIZES)
        return size_of(self.out) if self.out and is_own else None

    def budget(self, has_clock: bool) -> str:
        """For each move, in words."""
        sims, seconds = self.settings.sims, self.settings.time_limit(has_clock)
        if self.command or self.kind == "random" or sims == 0:
            return ", ".join(f"{key} {text}" for key, text in self.keys.items())
        limits = [f"{sims} sims"] * bool(sims) + [f"{seconds:g} s"] * math.isfinite(seconds)
        return ", ".join(limits)

    def identity(self) -> dict[str, Any]:
        """All that decides how it plays."""
        folders = [self.out / name for name in (*_MODELS, WEIGHTS)] if self.out else []
        return {
            "name": self.name,
            "kind": self.kind,
            "command": [*self.command, *map("=".join, self.keys.items())],
            "settings": self.settings.model_dump(mode="json"),
            "models": [path_digest(folder) for folder in folders if folder.exists()],
        }
