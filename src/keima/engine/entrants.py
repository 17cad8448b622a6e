"""PLAYER on the command line: NAME[,KEY=VALUE]..., or PROTOCOL:COMMAND."""

import difflib
import math
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from keima._native.search import Rule
from keima.base.errors import KeimaError
from keima.base.files import path_digest
from keima.base.progress import note
from keima.base.settings import checked
from keima.engine.engine import Engine
from keima.engine.finding import (
    SHIPPED,
    find_models,
    find_zero,
    local_models,
    recipes_search,
    size_of,
)
from keima.engine.loading import load_after_state_player, load_parts, load_zero
from keima.engine.outside import Outside
from keima.engine.player import Contestant, Unhurried
from keima.engine.settings import EngineSettings
from keima.engine.shipped import SIZES, shipped_models
from keima.engine.thinking import Parts
from keima.engine.zero import ZeroEngine
from keima.networks.model_files import WEIGHTS, describe
from keima.networks.rollout import RolloutPolicy
from keima.players.gtp_client import gnugo_command
from keima.players.policy import RandomPlayer
from keima.players.process import find_program

_PRESETS: dict[str, dict[str, Any]] = {
    "alphago": {},
    "policy": {"uses": "p", "sims": 0, "symmetries": 1, "prior_temperature": 1},
    "q": {"sims": 0},
    "zero": {"exploration": 1.25, "virtual_loss": 1},
    "uniform": {"exploration": 1.25, "virtual_loss": 1},
    "uct": {"uses": "r", "exploration": 0.5, "expansion_threshold": 2, "virtual_loss": 1}
    | {"reply_share": 0},
    "random": {},
}
PROTOCOLS = {"go": "gtp", "chess": "uci", "shogi": "usi"}
_GAMES = {kind: (game,) for game, kind in PROTOCOLS.items()} | {
    "stockfish": ("chess",),
    "fairy-stockfish": ("shogi", "chess"),
    "uniform": ("chess", "shogi"),
    "random": ("go", "chess", "shogi"),
}
_FISH_KEYS = {
    "skill": r"-?\d{1,2}",
    "depth": r"[1-9]\d?",
    "seconds": r"(?=.*[1-9])\d{0,6}\.?\d{1,3}",
}
_KEYS = sorted({*EngineSettings.model_fields, "from", "name"} - {"simulations"})
_MODELS = ("rollout-policy", "sl-policy", "rl-policy", "value")


@dataclass(frozen=True)
class Entrant:
    """A player as described, which can be sent to another process and started there."""

    name: str
    kind: str
    settings: EngineSettings = field(default_factory=EngineSettings)
    out: Path | None = None
    """The folder with its models, or that of its one model."""
    command: tuple[str, ...] = ()
    description: tuple[str, int] | None = None
    """The arguments of `parse_player`, if its models depend on the board."""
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
            own = " and ".join(self.games).replace("go", "Go")
            wanted = game.replace("go", "Go")
            raise KeimaError(f"{self.name} plays {own}. Name a player of {wanted}.")

    def seeded_command(self, seed: int) -> list[str]:
        return [word.replace("{seed}", str(seed)) for word in self.command]

    def on_board(self, size: int) -> "Entrant":
        if self.description is None:
            return self
        return replace(parse_player(*self.description, size), name=self.name)

    def start(self, seed: int = 0, patience: float = 300) -> Contestant:
        """For Go."""
        self.check_game("go")
        seed += self.settings.seed
        if self.command:
            return Outside(self.seeded_command(seed), patience)
        if self.kind == "random":
            return Unhurried(RandomPlayer(), seed)
        chosen = self.settings.model_copy(update={"seed": seed})
        if self.out is None:
            return Engine(Parts(RolloutPolicy.uniform(), rule=Rule.UCT), chosen)
        if self.kind == "zero":
            parts = load_zero(self.out, chosen.devices, chosen.threads, chosen.symmetries)
            return ZeroEngine(parts, chosen)
        if self.kind == "q":
            player = load_after_state_player(self.out, chosen.devices, chosen.threads)
            return Unhurried(player, seed, size_of(self.out))
        parts = load_parts(self.out, chosen.uses, chosen.priors, chosen.devices, chosen.threads)
        return Engine(parts, chosen)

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


def parse_player(text: str, threads: int = 1, size: int | None = None) -> Entrant:
    """`threads` is for a player that does not say, and `size` for one that names no models."""
    if (protocol := text.partition(":")[0]) in PROTOCOLS.values():
        return _outside(protocol, text)
    kind, *pairs = (part.strip() for part in text.split(","))
    if kind in ("stockfish", "fairy-stockfish"):
        return _stockfish(kind, text, _read_pairs(pairs, [*_FISH_KEYS, "name"]))
    if kind not in (*_PRESETS, "gnugo"):
        names = ", ".join([*_PRESETS, "gnugo", "stockfish", "fairy-stockfish"])
        raise KeimaError(
            f"There is no player {kind!r}. Use {names}, gtp:COMMAND, uci:COMMAND or usi:COMMAND."
        )
    keys = _read_pairs(pairs, ["level", "name"] if kind == "gnugo" else _KEYS)
    name = keys.pop("name", text)
    if kind == "gnugo":
        if not (level := keys.get("level", "10")).isdecimal():
            raise KeimaError(f"GNU Go has no level {level!r}. Use 0 to 10.")
        return Entrant(name, kind, command=(*gnugo_command(int(level), 0)[:-1], "{seed}"))

    folder = keys.pop("from", None)
    if kind == "zero":
        settings = checked(EngineSettings, {"threads": threads} | _PRESETS[kind] | keys)
        return Entrant(name, kind, settings, find_zero(folder))
    size = None if keys.get("uses") == "r" and not folder and local_models() else size
    out = find_models(folder, size) if kind in ("alphago", "policy", "q") else None
    if folder and not out:
        raise KeimaError(f"{kind} uses no models. Leave out from=.")
    content = {"threads": threads} | (recipes_search(out) if out else {}) | _PRESETS[kind] | keys
    is_free = folder in (None, SHIPPED)
    if out and is_free and size not in (None, size_of(out)) and content.get("uses") != "r":
        if kind != "alphago" or "uses" in keys:
            raise KeimaError(f"No networks are shipped for {size}x{size}. Name some with from=DIR.")
        note(f"No networks are shipped for {size}x{size}. The search will use rollouts alone.")
        content["uses"] = "r"
    description = (text, threads) if out and is_free else None
    return Entrant(name, kind, checked(EngineSettings, content), out, description=description)


def _outside(protocol: str, text: str) -> Entrant:
    try:
        command = shlex.split(text.partition(":")[2])
    except ValueError:
        command = []
    if not command:
        raise KeimaError(
            f"Cannot read the command in {text!r}. Write '{protocol}:engine --option'."
        )
    return Entrant(Path(command[0]).name, protocol, command=tuple(command))


def _stockfish(kind: str, text: str, keys: dict[str, str]) -> Entrant:
    name, least_skill = keys.pop("name", text), 0 if kind == "stockfish" else -20
    for key, given in keys.items():
        if not re.fullmatch(_FISH_KEYS[key], given, re.ASCII):
            raise KeimaError(f"The key {key} cannot be {given!r}. Write a number above 0.")
    if not least_skill <= int(keys.get("skill", 0)) <= 20:
        raise KeimaError(f"{kind} has no skill {keys['skill']}. Use {least_skill} to 20.")
    return Entrant(name, kind, command=(find_program(kind, kind.title()),), keys=keys)


def _read_pairs(pairs: list[str], known: list[str]) -> dict[str, str]:
    keys = {}
    for pair in pairs:
        key, _, keys[key] = pair.partition("=")
        if key not in known:
            near = difflib.get_close_matches(key, known, n=1, cutoff=0)[0]
            raise KeimaError(f"This player has no key {key!r}. Did you mean {near}?")
        if not keys[key]:
            raise KeimaError(f"The key {key} has no value. Write {key}=VALUE.")
    return keys
