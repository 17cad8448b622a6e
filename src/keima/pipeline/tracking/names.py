"""Naming a pipeline's run in MLflow after its folder and the settings that the user changed."""

import re
from pathlib import Path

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
    own = flatten(recipe.results())
    if recipe.name in recipe_names():
        base = flatten(load_recipe(recipe.name).results())
    else:
        base = own | flatten(yaml.safe_load(first_version(root, PARAMS)) or {})
    changes = [_change(name, value) for name, value in own.items() if base.get(name) != value]
    if additions := len(list((root / DATA / ADDED).glob("*"))):
        changes.insert(0, f"games+{additions}")
    if len(changes) > _MOST_CHANGES:
        changes[_MOST_CHANGES:] = [f"+{len(changes) - _MOST_CHANGES}"]
    parts = (_plain(workspace), ",".join(changes), key[:6])
    return "-".join(filter(None, parts))


def _change(key: str, value: object) -> str:
    return f"{key.rpartition('.')[2]}={_plain(str(value))[-_LONGEST_VALUE:]}"


def _plain(text: str) -> str:
    """Return the text without the characters that a shell or an MLflow query would act on."""
    return re.sub(r"[^\w.:/@+-]+", "_", text).strip("_")
