"""The arms of a sweep: every combination of some settings' values."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from keima.base.errors import KeimaError
from keima.stages.recipe import Recipe, changed, flatten

MOST_RUNS = 1000

Grid = dict[str, list[Any]]
"""The values to try for each setting that varies, by its key."""


@dataclass(frozen=True)
class PlannedRun:
    arm: str
    recipe: Recipe


def parse_grid(texts: Sequence[str], known: Mapping[str, list[Any]] | None = None) -> Grid:
    """Parse texts like `KEY=A,B,C`, whose values are YAML, and add them to a copy of `known`."""
    grid = {key: list(values) for key, values in (known or {}).items()}
    for text in texts:
        key, _, listed = text.partition("=")
        try:
            values = json.loads(json.dumps(yaml.safe_load(f"[{listed}]"), default=str))
        except (yaml.YAMLError, ValueError, TypeError):
            values = []
        if not values:
            raise KeimaError(
                f"Cannot read --vary {text!r}. Write KEY=A,B, as in search.mixing=0,1."
            )
        if (key := key.strip()) == "seed":
            raise KeimaError("A seed is no arm of a sweep. Give their number with --seeds.")
        for value in values:
            if value not in grid.setdefault(key, []):
                grid[key].append(value)
    return grid


def plan_runs(base: Recipe, grid: Mapping[str, list[Any]], seeds: int) -> list[PlannedRun]:
    """Return a run for every arm and seed, after validating the settings of all arms."""
    if (count := seeds * math.prod(map(len, grid.values()))) > MOST_RUNS:
        raise KeimaError(f"That is {count:,} runs. A sweep has at most {MOST_RUNS:,}.")
    arms: dict[str, Recipe] = {}
    names: dict[str, str] = {}
    for values in itertools.product(*grid.values()):
        changes = dict(zip(grid, values, strict=True))
        recipe, name = changed(base, changes), arm_name(flatten(changes)) or base.name
        if (same := names.setdefault(json.dumps(recipe.results()), name)) != name:
            raise KeimaError(f"{same} and {name} give the same results. Vary another setting.")
        arms[name] = recipe
    if len({(r.graph, r.komi, r.ingest.size, r.zero.game, r.zero.size) for r in arms.values()}) > 1:
        raise KeimaError("The arms play each other, so they need one graph, game, board and komi.")
    return with_seeds(arms, seeds)


def with_seeds(arms: Mapping[str, Recipe], seeds: int) -> list[PlannedRun]:
    """Return a run of every arm with its recipe's seed, then with the next seed, and so on.

    The runs register no models: only one that challenges a champion becomes a version.
    """
    if any(recipe.promote.model for recipe in arms.values()):
        raise KeimaError("Only a sweep's winner is promoted. Use --champion, not promote.model.")
    return [
        PlannedRun(name, recipe.model_copy(update={"seed": recipe.seed + number, "project": None}))
        for number in range(seeds)
        for name, recipe in arms.items()
    ]


def arm_name(settings: Mapping[str, Any]) -> str:
    """Return an arm's name, such as `width=32 depth=4`.

    Only the last part of a key is shown, unless another key has the same last part.
    """
    ends = [key.rpartition(".")[2] for key in settings]
    return " ".join(
        f"{key if ends.count(end) > 1 else end}={shown(value)}"
        for end, (key, value) in zip(ends, settings.items(), strict=True)
    )


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
