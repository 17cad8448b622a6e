"""PLAYER on the command line: NAME[,KEY=VALUE]..., or gtp:COMMAND."""

import difflib
import math
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from keima._native.search import Rule
from keima.base.errors import KeimaError
from keima.base.files import path_digest
from keima.base.settings import checked
from keima.engine.engine import Engine
from keima.engine.loading import load_parts
from keima.engine.outside import Outside
from keima.engine.player import Contestant, RandomContestant
from keima.engine.settings import EngineSettings
from keima.engine.thinking import Parts
from keima.networks.model_files import describe
from keima.networks.rollout import RolloutPolicy
from keima.players.gtp_client import gnugo_command

_PRESETS: dict[str, dict[str, Any]] = {
    "alphago": {},
    "policy": {"uses": "p", "sims": 0, "symmetries": 1, "prior_temperature": 1},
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
    """The folder with its models."""
    command: tuple[str, ...] = ()

    def start(self, seed: int = 0, patience: float = 300) -> Contestant:
        seed += self.settings.seed
        if self.command:
            return Outside([word.replace("{seed}", str(seed)) for word in self.command], patience)
        if self.kind == "random":
            return RandomContestant(seed)
        chosen = self.settings.model_copy(update={"seed": seed})
        if self.out is None:
            return Engine(Parts(RolloutPolicy.uniform(), rule=Rule.UCT), chosen)
        parts = load_parts(self.out, chosen.uses, chosen.priors, chosen.devices, chosen.threads)
        return Engine(parts, chosen)

    @property
    def size(self) -> int | None:
        """The board that its models learnt on."""
        return describe(self.out / "rollout-policy").size if self.out else None

    def budget(self, has_clock: bool) -> str:
        """For each move, in words."""
        sims, seconds = self.settings.sims, self.settings.time_limit(has_clock)
        if self.command or self.kind == "random" or sims == 0:
            return ""
        limits = [f"{sims} sims"] * bool(sims) + [f"{seconds:g} s"] * math.isfinite(seconds)
        return ", ".join(limits)

    def identity(self) -> dict[str, Any]:
        """All that decides how it plays."""
        folders = [self.out / name for name in _MODELS] if self.out else []
        return {
            "name": self.name,
            "kind": self.kind,
            "command": list(self.command),
            "settings": self.settings.model_dump(mode="json"),
            "models": [path_digest(folder) for folder in folders if folder.exists()],
        }


def parse_player(text: str, threads: int = 1) -> Entrant:
    """`threads` is for a player that does not say."""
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
    out = _find_models(folder) if kind in ("alphago", "policy") else None
    if folder and not out:
        raise KeimaError(f"{kind} uses no models. Leave out from=.")
    content = {"threads": threads} | (_recipes_search(out) if out else {}) | _PRESETS[kind] | keys
    return Entrant(name, kind, checked(EngineSettings, content), out)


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


def _find_models(folder: str | None) -> Path:
    root = Path(folder or "").expanduser()
    for out in (root / "out", root):
        if (out / "rollout-policy").is_dir():
            return out.absolute()
    where = root if folder else "This folder"
    raise KeimaError(f"{where} holds no trained models. Name a finished workspace with from=DIR.")


def _recipes_search(out: Path) -> dict[str, Any]:
    """The constants that suit the models are those that their own tournament used."""
    try:
        return dict(yaml.safe_load((out.parent / "params.yaml").read_bytes())["search"])
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return {}
