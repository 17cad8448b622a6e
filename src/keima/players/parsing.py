"""Parsing the text that names a player, such as `alphago,sims=100` or `gtp:COMMAND`.

A player is written NAME[,KEY=VALUE]..., or PROTOCOL:COMMAND for an external engine.

Its settings come from three places. The KEY=VALUE options override the preset for its NAME, and the
preset overrides the search settings that are stored with its model. `_find_model` decides which
model the player loads. How long it searches a move comes only from the options `sims` and
`seconds`, and never from the `simulations` that are stored with the model.
"""

import difflib
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from keima.base.errors import KeimaError
from keima.base.plugins import allow_plugin, load_plugin, locate_plugin
from keima.base.settings import checked
from keima.models.resolve import (
    BEST_FIRST,
    ONE_NETWORK,
    PAPER,
    POLICY_VALUE,
    SHIPPED,
    SHIPPED_ZERO,
    ZERO,
    StoredModel,
    find_part,
    resolve,
)
from keima.networks.model_files import MLFLOW_SCHEMES
from keima.players.checks import check_keys, check_keys_suit_model, has_fixed_budget
from keima.players.engine.external import gnugo_command
from keima.players.engine.process import find_program
from keima.players.engine.settings import LEVELS, PRESETS, SHORT_NAMES, EngineSettings
from keima.players.spec import PROTOCOLS, PlayerSpec

_KINDS_WITH_MODELS = ("alphago", "policy", "q", "zero")
_KEYS = sorted({*EngineSettings.model_fields, "from", "level", "name"} - {"simulations"})
_FISH_KEYS = {
    "skill": r"-?\d{1,2}",
    "depth": r"[1-9]\d?",
    "seconds": r"(?=.*[1-9])\d{0,6}\.?\d{1,3}",
}
# The search settings for the network of an external engine, such as KataGo.
_ENGINE_SEARCH = {
    "exploration": 0.9,
    "virtual_loss": 1,
    "untried_reduction": 0.2,
    "score_weight": 0.3,
    "lower_bound": 0.6,
    "leaves_per_batch": 2,
}
_WORKERS_ROLLOUT_SHARE = 0.17  # so that rollout workers that were asked for have some effect

Keys = dict[str, Any]


def parse_player(
    text: str, threads: int = 1, size: int | None = None, models: Path | StoredModel | None = None
) -> PlayerSpec:
    """Return the player that `text` describes, such as `alphago,sims=100` or `gtp:COMMAND`.

    `threads` is the number of search threads, unless the text has `threads=`. `size` is the board
    size, which is used to choose a model if the text names none. `models`, if given, is the model
    to load, in place of any `from=` in the text.
    """
    if (protocol := text.partition(":")[0]) in PROTOCOLS:
        return _external(protocol, text)
    kind, *pairs = (part.strip() for part in text.split(","))
    if kind in ("stockfish", "fairy-stockfish"):
        return _stockfish(kind, text, _read_pairs(pairs, [*_FISH_KEYS, "name"]))
    if kind == "gnugo":
        keys = _read_pairs(pairs, ["level", "name"])
    elif kind in PRESETS or kind in SHORT_NAMES:
        keys = _read_pairs(_with_whole_command(pairs), _KEYS)
    elif locate_plugin(kind) and not kind.startswith(MLFLOW_SCHEMES):
        keys = _read_pairs(pairs, [])
    else:
        raise KeimaError(f"There is no player {kind!r}. {_hint(kind)}")
    keys = {"name": text} | keys | ({"from": models} if models else {})
    return make_player(kind, keys, {"threads": threads}, size)


def make_player(
    kind: str, given: Mapping[str, Any], defaults: Mapping[str, Any], size: int | None = None
) -> PlayerSpec:
    """Return a player from its name, such as `alphago` or `rvp`, and its KEY=VALUE options.

    `given` holds the options. Its `from` entry, which names the model, may be a `StoredModel`.
    `defaults` are used for the settings that neither the options nor the preset for `kind` give.
    `size` is the board size, which is used to choose a model if the options name none.
    """
    long_kind, implied = SHORT_NAMES.get(kind, (kind, {}))
    keys = implied | dict(given)
    name, source = keys.pop("name", kind), keys.pop("from", None)
    follows_board = source == SHIPPED or (source is None and kind != "zero")
    for_board = partial(make_player, kind, given, defaults) if follows_board else None
    if kind == "gnugo":
        if (level := str(keys.get("level", 10))) not in map(str, range(11)):
            raise KeimaError(f"GNU Go has no level {level!r}. Use 0 to 10.")
        return PlayerSpec(name, kind, command=tuple(gnugo_command(int(level))))
    if long_kind not in PRESETS:
        allow_plugin(kind)
        load_plugin(kind, keys)
        settings = checked(EngineSettings, {**defaults, "sims": 0})
        model = _find_model(kind, {}, source, size)
        return PlayerSpec(name, kind, settings, model, (), for_board, keys, is_plugin=True)

    if level := keys.pop("level", ""):
        keys.pop("seconds", None)
        keys |= _level(long_kind, level)
    check_keys(long_kind, keys, has_source=source is not None)
    if "engine" in keys:
        # The name goes into pages and SGF files, where paths of the user's machine do not belong.
        program = Path(keys["engine"].strip().partition(" ")[0]).name
        name = name.replace(f"engine={keys['engine']}", f"engine={program}")
        return PlayerSpec(
            name, long_kind, _settings(long_kind, keys, _ENGINE_SEARCH | dict(defaults))
        )
    if long_kind not in _KINDS_WITH_MODELS:
        return PlayerSpec(name, long_kind, _settings(long_kind, keys, defaults))

    model = _find_model(long_kind, keys, source, size)
    check_keys_suit_model(name, long_kind, keys, model)
    keys = _implied_by_model(model, keys)
    settings = _settings(long_kind, keys, _inherited(model.search, keys) | dict(defaults))
    return PlayerSpec(name, long_kind, settings, model, for_board=for_board)


def check_key(key: str, known: Sequence[str] = _KEYS) -> None:
    """Raise KeimaError, and suggest the closest match, if `key` is not among `known`.

    By default, `known` holds the names of the KEY=VALUE options of Keima's own players.
    """
    if key not in known:
        near = difflib.get_close_matches(key.replace("simulation", "sim"), known, 1, 0)[0]
        raise KeimaError(f"This player has no key {key!r}. Did you mean {near}?")


def _find_model(
    kind: str, keys: Keys, source: str | Path | StoredModel | None, size: int | None
) -> StoredModel:
    """Return the model that a player loads. `source` is its `from=` option, if it has one.

    Some players need the 2016 paper's separate models, and not a single network: the `q` player, a
    plug-in, and any player with the option `uses=` or `priors=`.

    Without `source`, the model in the current folder is used if it suits the player and the board
    size. Otherwise a pretrained model is used.
    """
    if isinstance(source, StoredModel):
        return source
    parts: tuple[str, ...] = (PAPER,)
    if kind == "zero":
        parts = ONE_NETWORK if source else (ZERO,)
    elif kind in ("alphago", "policy") and not keys.keys() & {"uses", "priors"}:
        parts = BEST_FIRST if source else (POLICY_VALUE, PAPER)
    needs_size = size is not None and kind != "zero" and keys.get("uses") != "r"

    if not source and find_part(Path.cwd(), parts):
        own = resolve(Path(), parts)
        if not needs_size or own.only_size in (None, size):
            return own
    default = f"{SHIPPED}/{SHIPPED_ZERO.name}" if kind == "zero" else SHIPPED
    model = resolve(source or default, (*parts, PAPER), size)
    if needs_size and source in (None, SHIPPED) and model.only_size not in (None, size):
        raise KeimaError(
            f"The paper's networks are not pretrained for {size}x{size}. Name some with from=DIR."
        )
    if parts == (PAPER,) and model.is_single:
        raise KeimaError(f"{model.name} is one network, and this player needs the paper's four.")
    return model


def _implied_by_model(model: StoredModel, keys: Keys) -> Keys:
    """Return the player's KEY=VALUE options, with the defaults that follow from its model.

    For example, a player whose model is the RL policy gets `priors=rl`.
    """
    if model.stage in ("sl-policy", "rl-policy"):
        return {"priors": model.stage.removesuffix("-policy")} | keys
    if model.is_single and "mixing" in keys:
        return {"rollout_share": keys["mixing"]} | keys
    if model.is_single and str(keys.get("rollout_workers", 0)) != "0":
        return {"rollout_share": _WORKERS_ROLLOUT_SHARE} | keys
    return keys


def _inherited(search: Mapping[str, Any], keys: Keys) -> Keys:
    """Return those of a model's stored `search` settings that a player with these options uses.

    The root noise of self-play is left out. The method `gumbel` is kept only if the options fix the
    number of simulations. Otherwise, such as under a time limit, the player uses `puct`.
    """
    unused = {"noise_alpha", "noise_share"}
    if search.get("method") == "gumbel":
        unused.add("leaves_per_batch")
        if not has_fixed_budget(keys):
            unused.add("method")
    return {key: value for key, value in search.items() if key not in unused}


def _settings(kind: str, keys: Keys, defaults: Mapping[str, Any]) -> EngineSettings:
    settings = checked(EngineSettings, {**defaults, **PRESETS[kind], **keys})
    if settings.method == "puct" and (unused := keys.keys() & {"considered", "value_scale"}):
        raise KeimaError(f"{min(unused)} is for method=gumbel. Leave it out.")
    return settings


def _level(kind: str, level: str) -> Keys:
    if kind not in ("alphago", "zero"):
        raise KeimaError(f"{kind} has no levels. Name alphago or zero.")
    if level not in map(str, range(1, len(LEVELS) + 1)):
        raise KeimaError(f"There is no level {level!r}. Use 1 to {len(LEVELS)}.")
    return LEVELS[int(level) - 1]


def _with_whole_command(pairs: list[str]) -> list[str]:
    """Return a player's KEY=VALUE options, with an `engine=COMMAND` option put back together.

    `pairs` comes from splitting the player's text at commas, but the command may hold commas of its
    own. It is taken to run up to the next piece that starts with a known key.
    """
    joined: list[str] = []
    for pair in pairs:
        if joined and joined[-1].startswith("engine=") and pair.partition("=")[0] not in _KEYS:
            joined[-1] += f",{pair}"
        else:
            joined.append(pair)
    return joined


def _hint(kind: str) -> str:
    names = [*PRESETS, "gnugo", "stockfish", "fairy-stockfish"]
    if kind.startswith((*MLFLOW_SCHEMES, SHIPPED)) or (kind and Path(kind).is_dir()):
        return f"For those models, write alphago,from={kind} or zero,from={kind}."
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


def _read_pairs(pairs: list[str], known: list[str]) -> Keys:
    """Parse KEY=VALUE pairs. If `known` is empty, any key is accepted."""
    keys = {}
    for pair in pairs:
        key, _, keys[key] = pair.partition("=")
        if known:
            check_key(key, known)
        if not keys[key]:
            raise KeimaError(f"The key {key} has no value. Write {key}=VALUE.")
    return keys
