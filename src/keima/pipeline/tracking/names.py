"""Naming a pipeline's run in MLflow after its folder and the settings that the user changed."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from keima.data.archives import ADDED
from keima.pipeline.tracking.git import first_version
from keima.stages.recipe import PARAMS, Recipe, flatten, load_recipe, recipe_names
from keima.stages.table import DATA

_MOST_CHANGES, _LONGEST_VALUE = 3, 24


def run_name(workspace: str, root: Path, recipe: Recipe, key: str) -> str:
    """Return the name of a pipeline's run in MLflow, such as `wide-width=64,steps=500-3f9a7c`.

    The name consists of `workspace`, the first few settings that were changed, and the start of
    `key`, the hash that identifies the run. Changes are relative to the built-in recipe (preset)
    that the settings started from. For a recipe of the user's own, they are relative to the
    workspace's first git commit.
    """
    first = "" if recipe.name in recipe_names() else first_version(root, PARAMS)
    additions = len(list((root / DATA / ADDED).glob("*")))
    return name_with_changes(workspace, recipe, key, yaml.safe_load(first) or {}, additions)


def name_with_changes(
    label: str, recipe: Recipe, key: str, original: Mapping[str, Any], additions: int = 0
) -> str:
    """Return a run's name, made of `label`, the first few changed settings and the start of `key`.

    `original` has the settings that a recipe of the user's own started from, and `additions` is the
    number of times that games were added.
    """
    own = flatten(recipe.results())
    if recipe.name in recipe_names():
        base = flatten(load_recipe(recipe.name).results())
    else:
        base = own | flatten(original)
    changes = [_change(name, value) for name, value in own.items() if base.get(name) != value]
    if additions:
        changes.insert(0, f"games+{additions}")
    if len(changes) > _MOST_CHANGES:
        changes[_MOST_CHANGES:] = [f"+{len(changes) - _MOST_CHANGES}"]
    parts = (_plain(label), ",".join(changes), key[:6])
    return "-".join(filter(None, parts))


def _change(key: str, value: object) -> str:
    return f"{key.rpartition('.')[2]}={_plain(str(value))[-_LONGEST_VALUE:]}"


def _plain(text: str) -> str:
    """Return the text without the characters that a shell or an MLflow query would act on."""
    return re.sub(r"[^\w.:/@+-]+", "_", text).strip("_")
