"""Writing and checking `dvc.yaml`, the file that defines the pipeline's stages for DVC.

Keima's own stages are generated from `keima.stages.table`. Stages that the user has added to the
file are kept.
"""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from keima.base.errors import KeimaError
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.dvc import CODE_STAGE, GRAPH, LISTINGS, SOURCES, is_own_stage
from keima.stages.recipe import Recipe
from keima.stages.table import OUT, Stage, stage_table

_HEADER = "# `keima init` writes the stages that run `keima stage`, and keeps any others.\n"
_USERS_KEYS = ("frozen", "desc", "meta")


def graph(stages: Sequence[Stage], has_sources: bool) -> str:
    """Return the text of a `dvc.yaml` that has these stages.

    Each stage depends on its input folders, on the settings that it reads, and on a file with the
    hashes of the code that it uses. An extra stage, `code`, writes those files.

    `has_sources` says that the workspace is a git checkout of Keima, the only place where DVC can
    watch the source files. In any other workspace, or if a stage uses a plug-in, the `code` stage
    runs every time.
    """
    sources, code = Sources(), dict[str, Any](cmd=f"keima stage {CODE_STAGE}")
    watched = [f"{SOURCES}/keima", f"{SOURCES}/native"]
    is_watched = has_sources and not any(stage.plugins for stage in stages)
    code |= {"deps": watched} if is_watched else {"always_changed": True}
    entries = {CODE_STAGE: code | {"outs": [LISTINGS]}}
    if any(stage.generations for stage in stages):  # these settings decide which stages exist
        entries[CODE_STAGE]["params"] = ["generations", "generations_per_stage", "zero.start"]
    for stage in stages:
        # The report closes the parent MLflow run, whose key covers the code of all stages.
        listing = LISTINGS if stage is stages[-1] else f"{LISTINGS}/{stage.name}.txt"
        entries[stage.name] = {
            "cmd": f"keima stage {stage.name}",
            "deps": [*stage.inputs.values(), listing],
            "params": sources.settings(stage),
            "outs": [stage.output],
        }
    content = {
        "stages": entries,
        "metrics": [f"{stage.output}/metrics.json" for stage in reversed(stages)],
        "plots": [
            {f"{s.output}/curves.csv": {"x": "step", "y": list(s.plots), "title": s.name}}
            for s in stages
            if s.plots
        ],
    }
    return _HEADER + yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=100)


def updated_graph(root: Path, stages: Sequence[Stage]) -> str:
    """Return the text of the workspace's `dvc.yaml`, with Keima's stages replaced by `stages`.

    The user's own stages, comments and `frozen` flags are kept.
    """
    package = root / SOURCES / "keima"
    text = graph(stages, has_sources=package.is_dir() and not package.is_symlink())
    if not (root / GRAPH).exists() or (root / GRAPH).read_bytes() == text.encode():
        return text
    editor = YAML()
    editor.width = 100
    held, new = _read(root, editor), editor.load(text)
    own = [name for name, entry in held["stages"].items() if is_own_stage(entry)]
    for name in own:
        entry = held["stages"].pop(name)
        if name in new["stages"]:
            new["stages"][name].update({key: entry[key] for key in _USERS_KEYS if key in entry})
    if taken := held["stages"].keys() & new["stages"].keys():
        raise KeimaError(
            f"Keima needs the name of your stage {min(taken)!r}. Rename it in {GRAPH}."
        )
    for key in ("metrics", "plots"):
        held[key] = [entry for entry in held.get(key) or [] if not _is_own_file(entry, own)]
    if not any(held.values()) and new == editor.load(text):
        return text
    for place, (name, entry) in enumerate(new["stages"].items()):
        held["stages"].insert(place, name, entry)
    for key in ("metrics", "plots"):
        held[key] = [*new[key], *held[key]]
    editor.dump(held, written := io.StringIO())
    return written.getvalue()


def check_graph(root: Path, recipe: Recipe, stage: Stage) -> None:
    """Raise KeimaError if the workspace's `dvc.yaml` is out of date for running `stage`.

    It is out of date if it does not have exactly the stages of Keima's that `recipe` needs, or does
    not list as a dependency some model, setting or plug-in that `stage` reads.
    """
    if not (root / GRAPH).exists():
        return
    held = _read(root, YAML(typ="safe"))["stages"]
    own = {name for name, entry in held.items() if is_own_stage(entry)}
    if own != {CODE_STAGE, *(each.name for each in stage_table(recipe))}:
        raise KeimaError(f"These settings need other stages than {GRAPH} has. Run `keima init`.")
    entry = held[stage.name]
    watched = tuple(f"{key}." for key in entry.get("params", []))
    lacking = [folder for folder in stage.folders.values() if folder not in entry.get("deps", [])]
    lacking += [key for key in Sources().settings(stage) if not f"{key}.".startswith(watched)]
    if stage.plugins and not held[CODE_STAGE].get("always_changed"):
        lacking.append(f"the plug-in {stage.plugins[0]}")
    if lacking:
        raise KeimaError(f"{stage.name} reads {lacking[0]}, which {GRAPH} lacks. Run `keima init`.")


def own_stages(root: Path) -> list[str]:
    """Return the names of the stages that Keima, and not the user, wrote in `dvc.yaml`.

    The helper stage `code`, which only hashes the source files, is left out.
    """
    held = _read(root, YAML(typ="safe"))["stages"] if (root / GRAPH).exists() else {}
    return [name for name, entry in held.items() if is_own_stage(entry) and name != CODE_STAGE]


def _read(root: Path, editor: YAML) -> Any:
    try:
        content = editor.load(root / GRAPH) or editor.map()
        content.setdefault("stages", editor.map()).keys()
    except (YAMLError, AttributeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise KeimaError(f"Cannot read {root / GRAPH} ({cause:.200}). Mend or delete it.") from None
    return content


def _is_own_file(entry: Any, stages: Sequence[str]) -> bool:
    """Return whether Keima wrote this entry of the `metrics` or `plots` list in `dvc.yaml`."""
    name = next(iter(entry), "") if isinstance(entry, dict) else entry
    files = ("metrics.json", "curves.csv")
    return str(name) in {f"{OUT}/{stage}/{file}" for stage in stages for file in files}
