"""Plug-ins: a user's own trunk, encoder, loss or player, named as `module:name` or an entry point.

A plug-in is a function or a class, and its keyword-only parameters are its settings. A stored model
may name a plug-in, and importing one runs its code, so a `module:name` is imported only if the user
has named it too.
"""

import inspect
import os
from collections.abc import Mapping
from functools import partial
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model

from keima.base.errors import KeimaError

GROUP = "keima.plugins"
ALLOWED = "KEIMA_PLUGINS"
"""The environment variable that lists, separated by commas, the plug-ins that the user has named.

Worker processes inherit it.
"""


def allow_plugin(name: str) -> None:
    """Record that the user has named this plug-in, so that it may be imported."""
    if name not in (names := _allowed()):
        os.environ[ALLOWED] = ",".join([*names, name])


def locate_plugin(name: str) -> str:
    """Return a plug-in's location as `module:name`.

    Return "" if `name` neither has that form nor is an installed entry point.
    """
    if ":" in name:
        return name
    return next((entry.value for entry in entry_points(group=GROUP, name=name)), "")


def short_name(name: str) -> str:
    return name.rpartition(":")[2]


def import_plugin(location: str) -> Any:
    """Import and return the object at `module:name`. The caller checks that it is trusted."""
    try:
        return resolve_name(location)
    except Exception as error:  # a user's module may raise anything
        raise KeimaError(
            f"Cannot import the plug-in {location} ({type(error).__name__}: {error}). "
            "Check its name, and that its folder is on PYTHONPATH."
        ) from None


def load_plugin(name: str, settings: Mapping[str, Any]) -> partial[Any]:
    """Import a plug-in, validate its settings, and return it with those settings bound."""
    if not (location := locate_plugin(name)):
        raise KeimaError(f"There is no plug-in {name!r}. Install the package that has it.")
    if ":" in name and name not in _allowed():
        raise KeimaError(
            f"This model needs the plug-in {name}, which is Python code. "
            f"If you trust it, put it on PYTHONPATH and set {ALLOWED}={name}."
        )
    plugin = import_plugin(location)
    try:
        parameters = inspect.signature(plugin).parameters.values()
    except (TypeError, ValueError):
        raise KeimaError(f"The plug-in {name} is no Python function or class. Name one.") from None
    own = [each for each in parameters if each.kind is each.KEYWORD_ONLY]
    return partial(plugin, **_checked(name, plugin.__module__, own, settings))


def _checked(
    name: str, module: str, parameters: list[inspect.Parameter], settings: Mapping[str, Any]
) -> dict[str, Any]:
    fields: dict[str, Any] = {
        each.name: (
            Any if each.annotation is each.empty else each.annotation,
            ... if each.default is each.empty else each.default,
        )
        for each in parameters
    }
    if unknown := settings.keys() - fields.keys():
        known = ", ".join(fields) or "none"
        raise KeimaError(f"The plug-in {name} has no setting {min(unknown)!r}. It has {known}.")
    config = ConfigDict(arbitrary_types_allowed=True)
    try:
        return dict(
            create_model("Settings", __config__=config, __module__=module, **fields)(**settings)
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise KeimaError(
            f"Check the setting {fault['loc'][0]} of the plug-in {name}: {fault['msg'].lower()}."
        ) from None


def _allowed() -> list[str]:
    return [name.strip() for name in os.environ.get(ALLOWED, "").split(",") if name.strip()]
