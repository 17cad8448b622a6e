"""A model's `search.yaml`, which holds the search settings that the model plays with."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from keima.base.errors import KeimaError
from keima.base.yaml_text import parse_yaml
from keima.networks.model_files import DESCRIPTION, describe

SEARCH = "search.yaml"
ZERO_DEFAULTS = {"exploration": 1.25, "virtual_loss": 1}
"""The search settings for a network in the style of AlphaGo Zero, if none were saved with it."""
POLICY_VALUE_DEFAULTS = ZERO_DEFAULTS | {"score_weight": 0.3}
"""The search settings for a network that plays on any board size, if none were saved with it."""


def write_search(folder: Path, settings: Mapping[str, Any]) -> None:
    (folder / SEARCH).write_text(yaml.safe_dump({"search": dict(settings)}), encoding="utf-8")


def read_search(folder: Path) -> dict[str, Any]:
    """Return the search settings that were saved with the model in `folder`.

    `folder` may also hold the four models of AlphaGo (2016), which get the settings that they were
    rated with in the pipeline's tournament. Where no `search.yaml` exists yet, the settings come
    from the `params.yaml` of the pipeline run that trained the models.
    """
    workspaces = [out.parent for out in (folder, *folder.parents[:3]) if out.name == "out"]
    recipes = [each / "params.yaml" for each in (folder, *workspaces)]
    if not (folder / DESCRIPTION).exists():
        return _first([folder / "tournament" / SEARCH, *recipes], "search")

    # A generation of self-play is kept in `models/N` of its block.
    own = (folder.parents[1] if folder.parent.name == "models" else folder) / SEARCH
    found = _first([folder / SEARCH, own], "search") or _first([own, *recipes], "zero", "search")
    return found or dict(
        POLICY_VALUE_DEFAULTS if describe(folder).fits_any_board else ZERO_DEFAULTS
    )


def _first(files: list[Path], *keys: str) -> dict[str, Any]:
    """Return the mapping at the nested `keys`, from the first of these YAML files that has it.

    The result is empty if none of the files has it.
    """
    for file in filter(Path.is_file, files):
        try:
            section = parse_yaml(file.read_bytes())
            for key in keys:
                section = section.get(key, {})
            if section:
                return dict(section)
        except (AttributeError, TypeError, ValueError):
            raise KeimaError(f"{file} is damaged, so the search settings are unknown.") from None
    return {}
