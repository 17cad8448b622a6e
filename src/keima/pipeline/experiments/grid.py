"""Planning the runs of a sweep, which trains with every combination of some settings' values.

Each combination is called an arm, and is trained once for each random seed.
"""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keima.base.errors import KeimaError
from keima.base.yaml_text import parse_yaml
from keima.stages.recipe import Recipe, changed, flatten

MOST_RUNS = 1000

Grid = dict[str, list[Any]]
"""The values that a sweep tries for each setting, such as `{"search.mixing": [0, 1]}`."""


@dataclass(frozen=True)
class PlannedRun:
    arm: str
    recipe: Recipe


def parse_grid(texts: Sequence[str], known: Mapping[str, list[Any]] | None = None) -> Grid:
    """Parse texts like `KEY=A,B,C` into a dictionary from each setting's key to its values.

    The values are read as YAML. The result also has the keys and values of `known`, which is not
    changed.
    """
    grid = {key: list(values) for key, values in (known or {}).items()}
    for text in texts:
        key, _, listed = text.partition("=")
        try:
            values = json.loads(json.dumps(parse_yaml(f"[{listed}]"), default=str))
        except (ValueError, TypeError):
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
    """Return `seeds` runs for each combination of the values in `grid`, applied to `base`.

    KeimaError is raised if any combination's settings are invalid, so that nothing is trained in
    vain.
    """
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
    """Return `seeds` runs of each recipe in `arms`, with consecutive seeds from the recipe's own.

    `arms` has the settings to compare, by name. All the runs with the first seed come first, then
    all with the second, and so on. The runs add no models to MLflow's registry. A model is added
    later only if it is chosen to play against the registry's current champion.
    """
    if any(recipe.promote.model for recipe in arms.values()):
        raise KeimaError("Only a sweep's winner is promoted. Use --champion, not promote.model.")
    return [
        PlannedRun(name, recipe.model_copy(update={"seed": recipe.seed + number, "project": None}))
        for number in range(seeds)
        for name, recipe in arms.items()
    ]


def arm_name(settings: Mapping[str, Any]) -> str:
    """Return a name for one combination of settings in a sweep, such as `width=32 depth=4`.

    A dotted key such as `sl_policy.network.width` is shortened to `width`, unless another key ends
    in the same word.
    """
    ends = [key.rpartition(".")[2] for key in settings]
    return " ".join(
        f"{key if ends.count(end) > 1 else end}={shown(value)}"
        for end, (key, value) in zip(ends, settings.items(), strict=True)
    )


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
