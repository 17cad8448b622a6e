"""PLAYER on the command line: NAME[,KEY=VALUE]..., or PROTOCOL:COMMAND."""

import difflib
import re
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from keima.base.errors import KeimaError
from keima.base.plugins import allow_plugin, load_plugin, locate_plugin
from keima.base.progress import note
from keima.base.settings import checked
from keima.models.model_paths import (
    SHIPPED,
    SHIPPED_POLICY_VALUE,
    find_models,
    find_policy_value,
    find_zero,
    is_one_model,
    local_models,
    recipes_search,
    size_of,
    zero_search,
)
from keima.networks.model_files import MLFLOW_SCHEMES, describe
from keima.players.engine.external import gnugo_command
from keima.players.engine.process import find_program
from keima.players.engine.ray_cluster import check_cluster
from keima.players.engine.settings import LEVELS, EngineSettings
from keima.players.engine.spec import ALPHAGO_KEYS, CLUSTER_KEYS, LATER_KEYS, PROTOCOLS, PlayerSpec
from keima.search.settings import EXTERNAL_NETWORK, POLICY_VALUE, TUNED, UCT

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
_GUMBEL_KEYS = {"considered", "value_scale"}
_WORKERS_ROLLOUT_SHARE = 0.17  # so that rollout workers that were asked for have some effect
_NETWORK_KEYS = {"from", "devices", "symmetries", "ensemble"}
_KEYS = sorted({*EngineSettings.model_fields, "from", "level", "name"} - {"simulations"})


def parse_player(
    text: str, threads: int = 1, size: int | None = None, models: Path | None = None
) -> PlayerSpec:
    """Return the player that a command line's text describes.

    `threads` applies if the text does not set that key. `size` chooses the models if the text names
    none. `models` takes the place of `from=`.
    """
    if (protocol := text.partition(":")[0]) in PROTOCOLS:
        return _external(protocol, text)
    kind, *pairs = (part.strip() for part in text.split(","))
    if kind in ("stockfish", "fairy-stockfish"):
        return _stockfish(kind, text, _read_pairs(pairs, [*_FISH_KEYS, "name"]))
    is_plugin = kind not in (*_PRESETS, "gnugo")
    if is_plugin and (kind.startswith(MLFLOW_SCHEMES) or not locate_plugin(kind)):
        raise KeimaError(f"There is no player {kind!r}. {_hint(kind)}")
    pairs = pairs if is_plugin else _with_whole_command(pairs)
    keys = _read_pairs(pairs, [] if is_plugin else ["level", "name"] if kind == "gnugo" else _KEYS)
    name = keys.pop("name", text)
    if kind == "gnugo":
        if (level := keys.get("level", "10")) not in map(str, range(11)):
            raise KeimaError(f"GNU Go has no level {level!r}. Use 0 to 10.")
        return PlayerSpec(name, kind, command=tuple(gnugo_command(int(level), "{seed}")))

    keys |= {"from": str(models)} if models else {}
    if keys.get("from", "").startswith(MLFLOW_SCHEMES):
        keys = _from_mlflow(kind, keys)
    if is_plugin:
        out = find_models(keys.pop("from", None), size)
        allow_plugin(kind)
        load_plugin(kind, keys)
        return PlayerSpec(name, kind, EngineSettings(sims=0), out, keys=keys, is_plugin=True)
    if level := keys.pop("level", ""):
        keys = {key: text for key, text in keys.items() if key != "seconds"} | _level(kind, level)
    _check_keys(kind, keys)
    if "engine" in keys:
        return _parse_engine_player(name, kind, keys, threads)
    spec = _own_player(name, kind, keys, threads, size, is_current=True)
    is_free = spec.out and kind != "zero" and keys.get("from") in (None, SHIPPED)
    return replace(
        spec,
        for_board=partial(parse_player, text, threads) if is_free else None,
        as_first_released=partial(_own_player, name, kind, keys, threads, size, is_current=False),
    )


def _with_whole_command(pairs: list[str]) -> list[str]:
    """An engine's command may hold commas, so it runs up to the next key of Keima's."""
    joined: list[str] = []
    for pair in pairs:
        if joined and joined[-1].startswith("engine=") and pair.partition("=")[0] not in _KEYS:
            joined[-1] += f",{pair}"
        else:
            joined.append(pair)
    return joined


def engine_player(command: str) -> PlayerSpec:
    """Return Keima's search over an analysis engine's network, with the default settings."""
    return _parse_engine_player(f"alphago,engine={command}", "alphago", {"engine": command}, 1)


def _parse_engine_player(name: str, kind: str, keys: dict[str, str], threads: int) -> PlayerSpec:
    """Return Keima's search, or its policy player, over an analysis engine's network."""
    if kind not in ("alphago", "policy"):
        raise KeimaError(f"{kind} cannot use an engine. Write alphago,engine=COMMAND.")
    if unused := keys.keys() & {*ALPHAGO_KEYS, *CLUSTER_KEYS, *_NETWORK_KEYS}:
        raise KeimaError(f"An engine brings its own network. Leave out {min(unused)}.")
    content = {"threads": threads} | _PRESETS[kind] | POLICY_VALUE | EXTERNAL_NETWORK
    # The name goes into pages and SGF files, where the paths of the user's machine do not belong.
    program = Path(keys["engine"].strip().partition(" ")[0]).name
    name = name.replace(f"engine={keys['engine']}", f"engine={program}")
    return PlayerSpec(name, kind, checked(EngineSettings, content | keys))


def _from_mlflow(kind: str, keys: dict[str, str]) -> dict[str, str]:
    """Download the model that `from` names in MLflow, and return the keys with its folder."""
    from keima.models.registry.downloads import player_models  # MLflow is slow to import

    folder, stage = player_models(keys["from"])
    is_rl = stage == "rl-policy" and kind in ("alphago", "policy")
    return ({"priors": "rl"} if is_rl else {}) | keys | {"from": str(folder)}


def _level(kind: str, level: str) -> dict[str, str]:
    if kind not in ("alphago", "zero"):
        raise KeimaError(f"{kind} has no levels. Name alphago or zero.")
    if level not in map(str, range(1, len(LEVELS) + 1)):
        raise KeimaError(f"There is no level {level!r}. Use 1 to {len(LEVELS)}.")
    return {key: str(value) for key, value in LEVELS[int(level) - 1].items()}


def _check_keys(kind: str, keys: dict[str, str]) -> None:
    if kind == "uct" and keys.get("uses", "r") != "r":
        raise KeimaError("uct has only rollouts. Leave out uses=, or name alphago.")
    if kind in ("zero", "uniform") and (unused := keys.keys() & ALPHAGO_KEYS):
        raise KeimaError(f"{kind} does not use {min(unused)}, which is alphago's. Leave it out.")
    if kind != "zero" and "fill_eyes" in keys:
        raise KeimaError(f"{kind} does not use fill_eyes, which is zero's. Leave it out.")
    if keys.get("method") == "gumbel" and not _has_fixed_budget(keys):
        raise KeimaError("method=gumbel needs its budget in advance. Give sims=N and no seconds.")
    if kind in ("policy", "q", "random") and (unused := keys.keys() & LATER_KEYS):
        raise KeimaError(f"{kind} does not search. Leave out {min(unused)}.")
    if unused := keys.keys() & CLUSTER_KEYS:
        if (
            kind not in ("alphago", "zero")
            or "cluster" not in keys
            or keys.get("method") == "gumbel"
        ):
            raise KeimaError(f"{min(unused)} is for alphago or zero, with cluster= and no gumbel.")
        check_cluster(keys["cluster"])
    if "from" in keys and kind not in ("alphago", "policy", "q", "zero"):
        raise KeimaError(f"{kind} uses no models. Leave out from=.")


def _own_player(
    name: str, kind: str, given: dict[str, str], threads: int, size: int | None, is_current: bool
) -> PlayerSpec:
    """Find a player's models. Its keys override its preset, which overrides their recipe."""
    keys, folder, out = dict(given), given.get("from"), None
    keys.pop("from", None)
    content = {"threads": threads} | _PRESETS[kind]
    is_plain = is_current and kind in ("alphago", "policy") and not keys.keys() & ALPHAGO_KEYS
    if kind == "zero":
        out = find_zero(folder)
        content |= _inherited(zero_search(out), keys) if is_current else {}
    elif is_plain and (out := find_policy_value(folder, size)):
        content |= POLICY_VALUE | (TUNED if out.samefile(SHIPPED_POLICY_VALUE) else {})
    elif kind in ("alphago", "policy", "q"):
        size = None if keys.get("uses") == "r" and not folder and local_models() else size
        out = find_models(folder, size)
        content = _inherited(recipes_search(out), keys) | content
        if (
            folder in (None, SHIPPED)
            and size not in (None, size_of(out))
            and keys.get("uses") != "r"
        ):
            lack = f"The paper's networks are not pretrained for {size}x{size}."
            if kind != "alphago" or "uses" in keys:
                raise KeimaError(f"{lack} Name some with from=DIR.")
            note(f"{lack} The search will use rollouts alone.")
            content["uses"] = "r"
    if keys.get("rollout_workers", "0") != "0" and out and is_one_model(out):
        content["rollout_share"] = _WORKERS_ROLLOUT_SHARE
    settings = checked(EngineSettings, content | keys)
    if settings.cluster and out and is_one_model(out) and describe(out).game != "go":
        raise KeimaError("The distributed search is for Go. Leave out cluster=.")
    if "score_weight" in keys and not (out and is_one_model(out) and describe(out).head == "score"):
        raise KeimaError(f"{name} has no network that predicts the score. Leave out score_weight.")
    if "rollout_share" in keys and not (out and is_one_model(out) and describe(out).game == "go"):
        raise KeimaError(f"{name} has no policy-value network for Go. Leave out rollout_share.")
    if is_current and settings.method == "puct" and (unused := keys.keys() & _GUMBEL_KEYS):
        raise KeimaError(f"{min(unused)} is for method=gumbel. Leave it out.")
    if "fill_eyes" in keys and out and describe(out).game != "go":
        raise KeimaError("fill_eyes is for Go. Leave it out.")
    return PlayerSpec(name, kind, settings, out)


def _inherited(search: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    """Return the recipe's search settings that apply. With a clock, `puct` replaces `gumbel`."""
    unused = {"noise_alpha", "noise_share"}
    if search.get("method") == "gumbel":
        unused.add("leaves_per_batch")
        if not _has_fixed_budget(keys):
            unused.add("method")
    return {key: value for key, value in search.items() if key not in unused}


def _has_fixed_budget(keys: dict[str, str]) -> bool:
    return "sims" in keys and not keys.keys() & {"seconds", "cluster"}


def _hint(kind: str) -> str:
    names = [*_PRESETS, "gnugo", "stockfish", "fairy-stockfish"]
    if kind.startswith(MLFLOW_SCHEMES) or (kind and Path(kind).is_dir()):
        return f"For those models, write alphago,from={kind} or zero,from={kind}."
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
    """Parse KEY=VALUE pairs. If `known` is empty, any key is accepted."""
    keys = {}
    for pair in pairs:
        key, _, keys[key] = pair.partition("=")
        if known and key not in known:
            near = difflib.get_close_matches(key.replace("simulation", "sim"), known, 1, 0)[0]
            raise KeimaError(f"This player has no key {key!r}. Did you mean {near}?")
        if not keys[key]:
            raise KeimaError(f"The key {key} has no value. Write {key}=VALUE.")
    return keys
