"""PLAYER on the command line: NAME[,KEY=VALUE]..., or PROTOCOL:COMMAND."""

import difflib
import re
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.base.settings import checked
from keima.engine.external import gnugo_command
from keima.engine.process import find_program
from keima.engine.settings import EngineSettings
from keima.engine.spec import PROTOCOLS, PlayerSpec
from keima.pretrained.model_paths import (
    SHIPPED,
    find_models,
    find_zero,
    local_models,
    recipes_search,
    size_of,
    zero_search,
)
from keima.search.settings import UCT

_PRESETS: dict[str, dict[str, Any]] = {
    "alphago": {},
    "policy": {"uses": "p", "priors": "sl", "sims": 0, "symmetries": 1, "prior_temperature": 1},
    "q": {"sims": 0},
    "zero": {"exploration": 1.25, "virtual_loss": 1},
    "uniform": {"exploration": 1.25, "virtual_loss": 1},
    "uct": {"uses": "r", "reply_share": 0, **UCT},
    "random": {},
}
_FISH_KEYS = {
    "skill": r"-?\d{1,2}",
    "depth": r"[1-9]\d?",
    "seconds": r"(?=.*[1-9])\d{0,6}\.?\d{1,3}",
}
_ALPHAGO_KEYS = {
    *("uses", "mixing", "reply_share", "priors", "prior_temperature", "expansion_threshold"),
}
_KEYS = sorted({*EngineSettings.model_fields, "from", "name"} - {"simulations"})


def parse_player(text: str, threads: int = 1, size: int | None = None) -> PlayerSpec:
    """`threads` is for a player that does not say, and `size` for one that names no models."""
    if (protocol := text.partition(":")[0]) in PROTOCOLS:
        return _external(protocol, text)
    kind, *pairs = (part.strip() for part in text.split(","))
    if kind in ("stockfish", "fairy-stockfish"):
        return _stockfish(kind, text, _read_pairs(pairs, [*_FISH_KEYS, "name"]))
    if kind not in (*_PRESETS, "gnugo"):
        raise KeimaError(f"There is no player {kind!r}. {_hint(kind)}")
    keys = _read_pairs(pairs, ["level", "name"] if kind == "gnugo" else _KEYS)
    name = keys.pop("name", text)
    if kind == "gnugo":
        if (level := keys.get("level", "10")) not in map(str, range(11)):
            raise KeimaError(f"GNU Go has no level {level!r}. Use 0 to 10.")
        return PlayerSpec(name, kind, command=tuple(gnugo_command(int(level), "{seed}")))

    if kind == "uct" and keys.get("uses", "r") != "r":
        raise KeimaError("uct has only rollouts. Leave out uses=, or name alphago.")
    if kind in ("zero", "uniform") and (unused := keys.keys() & _ALPHAGO_KEYS):
        raise KeimaError(f"{kind} does not use {min(unused)}, which is alphago's. Leave it out.")
    if kind != "zero" and "fill_eyes" in keys:
        raise KeimaError(f"{kind} does not use fill_eyes, which is zero's. Leave it out.")
    if keys.get("method") == "gumbel" and not _has_fixed_budget(keys):
        raise KeimaError("method=gumbel needs its budget in advance. Give sims=N and no seconds.")
    folder = keys.pop("from", None)
    if kind == "zero":
        model, preset = find_zero(folder), {"threads": threads} | _PRESETS[kind]
        settings = checked(EngineSettings, preset | _inherited(zero_search(model), keys) | keys)
        plain = checked(EngineSettings, preset | keys)
        return PlayerSpec(name, kind, settings, model, plain_settings=plain)
    size = None if keys.get("uses") == "r" and not folder and local_models() else size
    out = find_models(folder, size) if kind in ("alphago", "policy", "q") else None
    if folder and not out:
        raise KeimaError(f"{kind} uses no models. Leave out from=.")
    inherited = _inherited(recipes_search(out), keys) if out else {}
    content = {"threads": threads} | inherited | _PRESETS[kind] | keys
    is_free = folder in (None, SHIPPED)
    if out and is_free and size not in (None, size_of(out)) and content.get("uses") != "r":
        if kind != "alphago" or "uses" in keys:
            raise KeimaError(f"No networks are shipped for {size}x{size}. Name some with from=DIR.")
        note(f"No networks are shipped for {size}x{size}. The search will use rollouts alone.")
        content["uses"] = "r"
    for_board = partial(parse_player, text, threads) if out and is_free else None
    return PlayerSpec(name, kind, checked(EngineSettings, content), out, for_board=for_board)


def _inherited(search: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    """A recipe's search. Against the clock, `puct` takes the place of `gumbel`."""
    unused = {"noise_alpha", "noise_share"}
    if search.get("method") == "gumbel":
        unused |= (
            {"leaves_per_batch"} if _has_fixed_budget(keys) else {"leaves_per_batch", "method"}
        )
    return {key: value for key, value in search.items() if key not in unused}


def _has_fixed_budget(keys: dict[str, str]) -> bool:
    return "sims" in keys and "seconds" not in keys


def _hint(kind: str) -> str:
    names = [*_PRESETS, "gnugo", "stockfish", "fairy-stockfish"]
    if kind and Path(kind).is_dir():
        return f"For that folder's models, write alphago,from={kind} or zero,from={kind}."
    if kind in ("rvp", "rv", "rp", "vp", "r", "v"):
        return f"For that variant, write alphago,uses={kind}."
    if near := difflib.get_close_matches(kind, names, n=1):
        return f"Did you mean {near[0]}?"
    return f"Use {', '.join(names)}, gtp:COMMAND, uci:COMMAND or usi:COMMAND."


def _external(protocol: str, text: str) -> PlayerSpec:
    try:
        command = shlex.split(text.partition(":")[2])
    except ValueError:
        command = []
    if not command:
        raise KeimaError(
            f"Cannot read the command in {text!r}. Write '{protocol}:engine --option'."
        )
    return PlayerSpec(Path(command[0]).name, protocol, command=tuple(command))


def _stockfish(kind: str, text: str, keys: dict[str, str]) -> PlayerSpec:
    name, least_skill = keys.pop("name", text), 0 if kind == "stockfish" else -20
    for key, given in keys.items():
        if not re.fullmatch(_FISH_KEYS[key], given, re.ASCII):
            raise KeimaError(f"The key {key} cannot be {given!r}. Write a number above 0.")
    if not least_skill <= int(keys.get("skill", 0)) <= 20:
        raise KeimaError(f"{kind} has no skill {keys['skill']}. Use {least_skill} to 20.")
    return PlayerSpec(name, kind, command=(find_program(kind, kind.title()),), keys=keys)


def _read_pairs(pairs: list[str], known: list[str]) -> dict[str, str]:
    keys = {}
    for pair in pairs:
        key, _, keys[key] = pair.partition("=")
        if key not in known:
            near = difflib.get_close_matches(key.replace("simulation", "sim"), known, 1, 0)[0]
            raise KeimaError(f"This player has no key {key!r}. Did you mean {near}?")
        if not keys[key]:
            raise KeimaError(f"The key {key} has no value. Write {key}=VALUE.")
    return keys
