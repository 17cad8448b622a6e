"""Plug-ins, by which a user supplies their own network trunk, input encoder, loss or player.

A plug-in is a function or a class, named as `module:name` or by a package's entry point. Its
keyword-only parameters are its settings. A stored model may name a plug-in, and importing one runs
its code, so a `module:name` is imported only if the user has named it too.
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
"""The environment variable that lists, separated by commas, the plug-ins that may be imported.

Worker processes inherit it.
"""


def allow_plugin(name: str) -> None:
    """Mark a plug-in as trusted by the user, so this process and its children may import it."""
    if name not in (names := _allowed()):
        os.environ[ALLOWED] = ",".join([*names, name])


def locate_plugin(name: str) -> str:
    """Return where to import a plug-in from, as `module:attribute`.

    `name` either has that form already, or is the name of an installed entry point. If it is
    neither, the result is "".
    """
    if ":" in name:
        return name
    return next((entry.value for entry in entry_points(group=GROUP, name=name)), "")


def short_name(name: str) -> str:
    return name.rpartition(":")[2]


def import_plugin(location: str) -> Any:
    """Import and return the object at `location`, which has the form `module:name`.

    Importing runs the module's code, so the caller must first check that the user trusts it.
    """
    try:
        return resolve_name(location)
    except Exception as error:  # a user's module may raise anything
        raise KeimaError(
            f"Cannot import the plug-in {location} ({type(error).__name__}: {error}). "
            "Check its name, and that its folder is on PYTHONPATH."
        ) from None


def load_plugin(name: str, settings: Mapping[str, Any]) -> partial[Any]:
    """Import a plug-in (a user's function or class), and bind `settings` as its keyword arguments.

    The settings are validated against the plug-in's keyword-only parameters.
    """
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
