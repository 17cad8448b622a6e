"""Finding and checking the plug-ins, such as a user's own loss, that a run's settings name."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from keima.arena.settings import PLAYER_NAMES
from keima.base.errors import KeimaError
from keima.base.plugins import allow_plugin, load_plugin, locate_plugin, short_name
from keima.base.settings import PluginSettings, checked
from keima.networks.settings import ENCODER_NAMES, TRUNK_NAMES
from keima.players.engine.settings import EngineSettings

Lookup = Callable[[str], Any]
"""A function that returns a setting's value, given its dotted key, such as `sl_policy.loss`."""

_TRAINERS = ("sl_policy", "value", "policy_value", "zero_start", "zero.training")
# The keys that can name a plug-in, each with the built-in names that it also accepts.
_KEYS: dict[str, tuple[str, ...]] = {
    "sl_policy.network.trunk": TRUNK_NAMES,
    "sl_policy.network.encoder": ("features",),
    "zero.network.trunk": TRUNK_NAMES,
    "zero.network.encoder": ENCODER_NAMES,
    **{f"{trainer}.loss": () for trainer in _TRAINERS},
}
_PLAYERS = "tournament.players"


class Plugin(NamedTuple):
    key: str
    """The key of the setting that names the plug-in."""
    name: str
    settings: PluginSettings


def named_plugins(setting: Lookup) -> Iterator[Plugin]:
    for key, own in _KEYS.items():
        if (name := setting(key)) not in (None, *own):
            yield Plugin(key, name, setting(f"{key}_settings"))
    for name in setting(_PLAYERS):
        if name not in PLAYER_NAMES:
            settings = setting("tournament.player_settings").get(short_name(name), {})
            yield Plugin(_PLAYERS, name, settings)


def import_plugins(setting: Lookup) -> None:
    """Check each plug-in that a run's settings name, and add it to those that may be loaded.

    `setting` returns a setting's value by its dotted key. KeimaError is raised if a plug-in is
    missing or its own settings are wrong. The permission to load applies to this process and its
    child processes.
    """
    plugins = list(named_plugins(setting))
    for key, name, settings in plugins:
        if not locate_plugin(name):
            choices = ", ".join(_KEYS.get(key, PLAYER_NAMES)) or "null"
            raise KeimaError(
                f"The setting {key} cannot be {name!r}. Write {choices}, "
                "or a plug-in: `module:name`, or an installed entry point."
            )
        allow_plugin(name)
        load_plugin(name, settings)
    for key in _KEYS.keys() - {plugin.key for plugin in plugins}:
        if setting(f"{key}_settings"):
            raise KeimaError(f"{key} names no plug-in. Set {key}_settings to {{}}.")
    players = {short_name(plugin.name) for plugin in plugins if plugin.key == _PLAYERS}
    if "distributed" in setting(_PLAYERS):
        players.add("distributed")
        own = setting("tournament.player_settings").get("distributed", {})
        if unknown := own.keys() - (EngineSettings.model_fields.keys() - {"simulations"}):
            raise KeimaError(f"The player distributed has no key {min(unknown)!r}. Check its name.")
        checked(EngineSettings, own)
    if strangers := setting("tournament.player_settings").keys() - players:
        raise KeimaError(f"{_PLAYERS} has no plug-in {min(strangers)!r}. Leave out its settings.")
