"""A recipe: every setting and hyperparameter of a run, as typed, frozen data."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

import flatten_dict
from deepmerge import STRATEGY_END, Merger
from pydantic import BaseModel, Field, PositiveInt, TypeAdapter, ValidationError

from keima.arena.settings import PromoteSettings, TournamentSettings, ZeroTournamentSettings
from keima.base.errors import KeimaError
from keima.base.settings import ModelName, Resources, Settings
from keima.base.yaml_text import parse_yaml
from keima.data.settings import IngestSettings, OwnershipSettings
from keima.search.settings import SearchSettings
from keima.stages.config.cluster import Cluster
from keima.stages.config.plugins import import_plugins
from keima.stages.config.zero import ZeroSettings
from keima.stages.report.settings import ReportSettings
from keima.training.selfplay.settings import (
    LabelsSettings,
    PolicyValueGamesSettings,
    ValueGamesSettings,
)
from keima.training.settings import (
    PolicyValueSettings,
    RlSettings,
    RolloutSettings,
    SlSettings,
    ValueSettings,
    ZeroStartSettings,
)

PARAMS, DEFAULT_RECIPE = "params.yaml", "quick"

_BUILT_IN = Path(__file__).with_name("recipes")
_MOST_BYTES, _MOST_BLOCKS = 1 << 20, 2_000
_STRING_OR_EXPONENT = re.compile(r'("(?:\\.|[^"\\])*")|(?<![\d.])(\d+)e')

# For each graph, the keys that it reads and some other graph does not.
_OWN_KEYS = {
    "alphago": {
        *("sl_policy", "rollout_policy", "rl_policy", "value_games", "value"),
        *("ownership", "policy_value_games", "policy_value", "search", "tournament", "report"),
        *("cluster.sl_policy", "cluster.rollout_policy", "cluster.rl_policy"),
        *("cluster.value_games", "cluster.value"),
        *("cluster.ownership", "cluster.policy_value_games", "cluster.policy_value"),
    },
    "distil": {
        *("labels", "policy_value", "search", "tournament"),
        *("cluster.labels", "cluster.policy_value"),
    },
    "finetune": {
        *("ownership", "policy_value", "search", "tournament"),
        *("cluster.ownership", "cluster.policy_value"),
    },
    "zero": {
        *("generations", "generations_per_stage", "zero", "zero_start", "zero_tournament"),
        *("cluster.zero", "cluster.zero_start"),
    },
}
_EXAMPLES = {"alphago": "quick", "distil": "distil", "finetune": "finetune", "zero": "zero-quick"}
# The values of `sharpness_rate` and `pool_every` that the built-in recipes have ever given `gae`.
_INHERITED_BY_GAE = ([0.01, 40], [0.01, 25], [0.01, 15], [0, 15], [0, 30], [0, 2])
_ONE_NETWORK_PLAYERS = ("policy-value", "start", "uct", "gnugo", "random")
# For each trainer, the values of `start` that do not name a model.
_STARTS = {
    **dict.fromkeys(("sl_policy", "rollout_policy", "policy_value"), ("scratch",)),
    "rl_policy": ("sl",),
    "value": ("scratch", "sl"),
    "zero": ("scratch", "archives"),
}


class Recipe(Settings):
    name: str = "paper"
    """The name of the recipe (a built-in one or a YAML file) that these settings started from."""
    project: ModelName | None = "keima"
    """The prefix of the names in MLflow's model registry, as PROJECT-STAGE. null registers none."""
    graph: Literal["alphago", "zero", "distil", "finetune"] = "alphago"
    """The pipeline: AlphaGo's of 2016, Zero's self-play, distillation, or fine-tuning on games."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """The seed of every random choice."""
    komi: Annotated[float, Field(ge=-361, le=361)] = 7.5
    """The komi of self-play and tournament games. Paper: 7.5."""
    generations: Annotated[int, Field(ge=1, le=100_000)] = 200
    """The number of self-play generations. Raising it continues a run. Paper: 4.9M games in all."""
    generations_per_stage: PositiveInt = 10
    """The number of generations in one stage, whose output is kept. It changes no result."""
    zero: ZeroSettings = ZeroSettings()
    zero_tournament: ZeroTournamentSettings = ZeroTournamentSettings()
    ingest: IngestSettings = IngestSettings()
    zero_start: ZeroStartSettings = ZeroStartSettings()
    sl_policy: SlSettings = SlSettings()
    rollout_policy: RolloutSettings = RolloutSettings()
    rl_policy: RlSettings = RlSettings()
    value_games: ValueGamesSettings = ValueGamesSettings()
    value: ValueSettings = ValueSettings()
    ownership: OwnershipSettings = OwnershipSettings()
    policy_value_games: PolicyValueGamesSettings = PolicyValueGamesSettings()
    labels: LabelsSettings = LabelsSettings()
    policy_value: PolicyValueSettings = PolicyValueSettings()
    search: SearchSettings = SearchSettings()
    tournament: TournamentSettings = TournamentSettings()
    promote: PromoteSettings = PromoteSettings()
    report: ReportSettings = ReportSettings()
    resources: Resources = Resources()
    cluster: Cluster = Cluster()

    @property
    def trains_one_network(self) -> bool:
        """Whether the pipeline's only model is a policy-value network, distilled or fine-tuned."""
        return self.graph in ("distil", "finetune")

    def section(self, key: str) -> Any:
        """Return the setting or group of settings with a dotted key, such as `zero.network`."""
        return reduce(getattr, key.split("."), self)

    def results(self, keys: Sequence[str] | None = None) -> dict[str, Any]:
        """Return the settings that affect the run's results, as nested JSON data.

        These are all the settings that the chosen pipeline (`graph`) reads, except `project`,
        `resources` and `cluster`. If `keys` is given, the result instead maps each of those dotted
        keys to its value.
        """
        unused = {"project", "resources", "cluster", *self.unread()}
        whole = self.model_dump(mode="json", exclude=unused)
        if keys is None:
            return whole
        return {key: reduce(dict.__getitem__, key.split("."), whole) for key in keys}

    def unread(self) -> set[str]:
        """Return the keys of the settings that the chosen pipeline (`graph`) does not read."""
        return set().union(*_OWN_KEYS.values()) - _OWN_KEYS[self.graph]


def recipe_names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.yaml"))


def load_recipe(source: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """Load a built-in recipe by name, or a YAML file, and apply `KEY=VALUE` overrides.

    A file may start from a built-in recipe with `extends: NAME`.
    """
    return resolve_recipe(_read(source), overrides)


def resolve_recipe(content: Mapping[str, Any], overrides: Sequence[str] = ()) -> Recipe:
    for override in overrides:
        content = _merge(content, _parse_override(override))
    try:
        recipe = Recipe.model_validate(_without_unread_rl_settings(content, overrides))
    except ValidationError as error:
        raise KeimaError(_explain(error.errors()[0])) from None
    defaults = Recipe()
    for key in sorted(recipe.unread()):
        if recipe.section(key) != defaults.section(key):
            other = next(_EXAMPLES[graph] for graph, keys in _OWN_KEYS.items() if key in keys)
            raise KeimaError(
                f"The {recipe.graph} graph does not read {key}. Use a recipe such as {other}."
            )
    if recipe.zero.game != "go" and recipe.komi != defaults.komi:
        raise KeimaError(f"There is no komi in {recipe.zero.game}. Leave it as it was.")
    if recipe.generations > _MOST_BLOCKS * recipe.generations_per_stage:
        raise KeimaError(
            f"A pipeline can have {_MOST_BLOCKS:,} stages of self-play at most. "
            "Lower generations, or raise generations_per_stage."
        )
    _check_starts(recipe)
    _check_one_network(recipe)
    import_plugins(recipe.section)
    if "policy-value" in recipe.tournament.players and not recipe.policy_value.enabled:
        raise KeimaError("policy_value.enabled is false. Take it out of tournament.players too.")
    suits = set(recipe.zero.spec.anchors)
    if strangers := set(recipe.zero_tournament.anchors) - suits:
        raise KeimaError(
            f"{min(strangers)} does not play {recipe.zero.game}. "
            f"Take zero_tournament.anchors from {', '.join(sorted(suits))}."
        )
    return recipe


def changed(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """Return a copy of a recipe with new values for some dotted keys."""
    overrides = [f"{key}={yaml_value(value)}" for key, value in changes.items()]
    return resolve_recipe(recipe.model_dump(mode="json"), overrides)


def _without_unread_rl_settings(
    content: Mapping[str, Any], overrides: Sequence[str]
) -> Mapping[str, Any]:
    """Return a recipe's content, without two settings that the RL method `gae` does not use.

    The settings are `rl_policy.sharpness_rate` and `rl_policy.pool_every`. Built-in recipes used to
    set them for `gae` too, so saved runs and sweeps still hold those values, which never affected
    their results. Only those known values are dropped. Any other value, or one that `overrides`
    gives, is kept so that validation refuses it.
    """
    held, keys = content.get("rl_policy"), ("sharpness_rate", "pool_every")
    if not isinstance(held, dict) or held.get("method") != "gae":
        return content
    is_overridden = any(key in override for key in keys for override in overrides)
    if is_overridden or [held.get(key) for key in keys] not in _INHERITED_BY_GAE:
        return content
    return {**content, "rl_policy": {key: held[key] for key in held if key not in keys}}


def _check_starts(recipe: Recipe) -> None:
    for section, words in _STARTS.items():
        start = recipe.section(section).start
        if start in {"", "scratch", "sl", "archives"} - set(words):
            others = f"{', '.join(words)}, shipped, a folder or an MLflow model"
            raise KeimaError(f"{section}.start cannot be {start!r}. Write {others}.")
        needs_size = start == "shipped" and section not in ("policy_value", "zero")
        if needs_size and recipe.ingest.size not in (9, 19):
            raise KeimaError(f"{section}.start can be shipped only if ingest.size is 9 or 19.")
    if recipe.policy_value_games.games and recipe.policy_value.start == "scratch":
        raise KeimaError("policy_value_games are played by policy_value.start. Name a model there.")


def _check_one_network(recipe: Recipe) -> None:
    players, settings = recipe.tournament.players, recipe.policy_value
    if "start" in players and (not settings.enabled or settings.start == "scratch"):
        raise KeimaError("policy_value starts from no model. Take start out of tournament.players.")
    if not recipe.trains_one_network:
        return
    if not settings.enabled:
        raise KeimaError(
            f"The {recipe.graph} graph trains only that network. Set policy_value.enabled."
        )
    budget = recipe.search.model_dump(include={"simulations", "leaves_per_batch"})
    if recipe.search != SearchSettings(**budget):
        raise KeimaError(
            "A policy-value network has search settings of its own. "
            "Under search, set only simulations and leaves_per_batch."
        )
    if recipe.graph == "distil" and settings.td.length > 1:
        raise KeimaError("A teacher's labels need no λ-returns. Set policy_value.td.length to 1.")
    if strangers := set(players) - set(_ONE_NETWORK_PLAYERS):
        raise KeimaError(
            f"The {recipe.graph} graph has no player {min(strangers)}. "
            f"Take tournament.players from {', '.join(_ONE_NETWORK_PLAYERS)}."
        )


def missed_settings(held: Recipe, source: str, overrides: Sequence[str]) -> list[str]:
    """Return the settings that the recipe file `source` states, but that `held` does not match.

    Each is a `KEY=VALUE` text with the file's value, after `overrides` are applied. The list is
    empty if `source` names a built-in recipe.
    """
    if source in recipe_names():
        return []
    stated = flatten(_read_yaml(Path(source)))
    ours, theirs = (
        flatten(recipe.model_dump(mode="json")) for recipe in (held, load_recipe(source, overrides))
    )
    return [f"{k}={yaml_value(v)}" for k, v in theirs.items() if k in stated and v != ours.get(k)]


def to_yaml(recipe: Recipe) -> str:
    """Return the text of `params.yaml`: every setting, with its description as a comment."""
    header = "# Change a setting here, by `keima run --set KEY=VALUE` or by `dvc exp run -S`."
    return "\n".join([header, "", *_yaml_lines(recipe, "", recipe.unread())]) + "\n"


def flatten(content: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten nested mappings to dotted keys, so that {"a": {"b": 1}} becomes {"a.b": 1}."""
    return dict(flatten_dict.flatten(content, reducer="dot"))


def _read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MOST_BYTES:
        raise KeimaError(f"{path} is over {_MOST_BYTES >> 20} MB. Name a recipe.")
    try:
        content = parse_yaml(path.read_bytes())
    except ValueError as error:
        raise KeimaError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise KeimaError(f"{path} holds no settings. Write them as `key: value`.")
    return content


def _read(source: str | Path) -> dict[str, Any]:
    path = _BUILT_IN / f"{source}.yaml" if source in recipe_names() else Path(source)
    if not path.is_file():
        names = ", ".join(recipe_names())
        raise KeimaError(f"There is no recipe {str(source)!r}. Name a YAML file or one of {names}.")
    content = _read_yaml(path)
    base = content.pop("extends", None)
    if base is not None and base not in recipe_names():
        raise KeimaError(f"{path} extends {base!r}. Name one of {', '.join(recipe_names())}.")
    return _merge(_read(base) if base else {}, {"name": _utf8(path.stem)} | content)


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = _utf8(override).partition("=")
    try:
        content = parse_yaml(text)
    except ValueError:
        equals = ""
    if not equals:
        raise KeimaError(
            f"Cannot read the setting {override!r:.200}. Write KEY=VALUE with a YAML value, as in "
            """sl_policy.steps=500 or 'ingest.test_archives=["*2019*"]'."""
        )
    for part in reversed(key.strip().split(".")):
        content = {part: content}
    return dict(content)


def _utf8(text: str) -> str:
    """Decode a command-line argument or a file name as UTF-8, whatever the locale.

    In an ASCII locale, Python turns the other bytes of such text into surrogate escapes.
    """
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _emptied(_merger: Merger, path: list[str], _base: Any, change: Any) -> Any:
    """A strategy for `deepmerge`, by which `{}` clears a plug-in's settings, as in `loss_settings`.

    An ordinary merge of `{}` would change nothing.
    """
    return change if not change and path and str(path[-1]).endswith("_settings") else STRATEGY_END


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    # The merge is in place. Unlike `deepcopy`, this copy separates the sections of a YAML alias.
    copy = TypeAdapter(Any).dump_python
    merger = Merger([(dict, [_emptied, "merge"])], ["override"], ["override"])
    return dict(merger.merge(copy(base), copy(changes)))


def _explain(error: Mapping[str, Any]) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        if isinstance(error["input"], dict) and (inner := flatten(error["input"])):
            key += f".{next(iter(inner))}"
        near = difflib.get_close_matches(key, flatten(Recipe().model_dump()), n=1, cutoff=0.4)
        hint = f"Did you mean {near[0]}?" if near else "A workspace's params.yaml lists them all."
        return f"There is no setting {key!r}. {hint}"
    cause = error["msg"].removeprefix("Value error, ")
    cause = cause.replace("a valid tuple", "a list, in square brackets")
    shown = "this" if isinstance(error["input"], dict) else repr(error["input"])
    return f"The setting {key} cannot be {shown}: {cause[0].lower()}{cause[1:]}."


def _yaml_lines(settings: BaseModel, prefix: str, hidden: set[str]) -> Iterator[str]:
    values, indent = settings.model_dump(mode="json"), "  " * prefix.count(".")
    for name, field in type(settings).model_fields.items():
        if prefix + name in hidden or field.exclude:
            continue
        if isinstance(section := getattr(settings, name), BaseModel):
            yield f"{indent or chr(10)}{name}:"
            yield from _yaml_lines(section, f"{prefix}{name}.", hidden)
        else:
            yield f"{indent}# {field.description}"
            yield f"{indent}{name}: {yaml_value(values[name])}"


def yaml_value(value: Any) -> str:
    """Return a value as one line of YAML.

    The line is JSON, which is valid YAML. The exception is a number such as 1e-05, which YAML 1.1
    reads as text, so it is written as 1.0e-05.
    """
    text = json.dumps(value, ensure_ascii=False)
    return _STRING_OR_EXPONENT.sub(lambda found: found[1] or f"{found[2]}.0e", text)
