"""PLAYER on the command line: NAME[,KEY=VALUE]..., or gtp:COMMAND."""

import difflib
import math
import shlex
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
from keima.networks.model_files import WEIGHTS
from keima.networks.rollout import RolloutPolicy
from keima.players.gtp_client import gnugo_command
from keima.players.policy import RandomPlayer

_PRESETS: dict[str, dict[str, Any]] = {
    "alphago": {},
    "policy": {"uses": "p", "sims": 0, "symmetries": 1, "prior_temperature": 1},
    "q": {"sims": 0},
    "zero": {"exploration": 1.25, "virtual_loss": 1},
    "uct": {"uses": "r", "exploration": 0.5, "expansion_threshold": 2, "virtual_loss": 1}
    | {"reply_share": 0},
    "random": {},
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

    def on_board(self, size: int) -> "Entrant":
        if self.description is None:
            return self
        return replace(parse_player(*self.description, size), name=self.name)

    def start(self, seed: int = 0, patience: float = 300) -> Contestant:
        seed += self.settings.seed
        if self.command:
            return Outside([word.replace("{seed}", str(seed)) for word in self.command], patience)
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
            return ""
        limits = [f"{sims} sims"] * bool(sims) + [f"{seconds:g} s"] * math.isfinite(seconds)
        return ", ".join(limits)

    def identity(self) -> dict[str, Any]:
        """All that decides how it plays."""
        folders = [self.out / name for name in (*_MODELS, WEIGHTS)] if self.out else []
        return {
            "name": self.name,
            "kind": self.kind,
            "command": list(self.command),
            "settings": self.settings.model_dump(mode="json"),
            "models": [path_digest(folder) for folder in folders if folder.exists()],
        }


def parse_player(text: str, threads: int = 1, size: int | None = None) -> Entrant:
    """`threads` is for a player that does not say, and `size` for one that names no models."""
    if text.startswith("gtp:"):
        return _outside(text)
    kind, *pairs = (part.strip() for part in text.split(","))
    if kind not in (*_PRESETS, "gnugo"):
        names = ", ".join([*_PRESETS, "gnugo"])
        raise KeimaError(f"There is no player {kind!r}. Use {names} or gtp:COMMAND.")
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


def _outside(text: str) -> Entrant:
    try:
        command = shlex.split(text.removeprefix("gtp:"))
    except ValueError:
        command = []
    if not command:
        raise KeimaError(f"Cannot read the command in {text!r}. Write 'gtp:engine --option'.")
    return Entrant(Path(command[0]).name, "gtp", command=tuple(command))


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
