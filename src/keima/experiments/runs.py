"""A finished run: a workspace, a DVC experiment or an MLflow run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from keima.base.errors import KeimaError
from keima.base.files import digest, path_digest, read_json
from keima.base.progress import note
from keima.config.recipe import PARAMS, Recipe, flatten
from keima.stages.table import DATA, OUT
from keima.workspace import dvc
from keima.workspace.times import read_times

GAMES = "games"
"""Stands among a run's settings for the digest of its archives."""


@dataclass(frozen=True)
class Run:
    name: str
    folder: Path
    """It has `params.yaml` and `out`."""
    settings: dict[str, Any]
    """Those that decide its results, by dotted key."""
    seconds: float | None
    """Of the stages that made its models, if that is known."""

    def has(self, stage: str) -> bool:
        return (self.folder / OUT / stage).is_dir()

    def metrics(self, stage: str) -> dict[str, float]:
        file = self.folder / OUT / stage / "metrics.json"
        return flatten(read_json(file)) if file.exists() else {}


def output_digests(folder: Path) -> dict[str, str]:
    stages = (file.parent for file in folder.glob(f"{OUT}/*/metrics.json"))
    return {stage.name: path_digest(stage) for stage in stages}


def workspace_run(folder: Path, name: str, home: Path | None = None) -> Run:
    """`home` is the workspace that it ran in, if the folder is a copy."""
    outputs = {
        stage: each for stage, each in output_digests(folder).items() if _makes_models(stage)
    }
    if not outputs:
        raise KeimaError(f"{name} has not run. Finish it with `keima run`.")
    times = read_times(home or folder, outputs)
    seconds = sum(each.seconds for each in times.values()) if len(times) == len(outputs) else None
    games = path_digest(folder / DATA) if (folder / DATA).is_dir() else ""
    return Run(name, folder.absolute(), _settings(folder, games), seconds)


def find_run(text: str, scratch: Path) -> Run:
    """A workspace, or else an experiment of the current one, or else MLflow's run of that name."""
    if (folder := Path(text).expanduser()).is_dir():
        if not (folder / PARAMS).is_file():
            raise KeimaError(f"{folder} is no workspace: it has no {PARAMS}. Name a finished one.")
        run = workspace_run(folder, text)
        changed = dvc.changed_stages(folder) if (folder / dvc.LOCK).exists() else set()
        if stale := sorted(stage for stage in changed if run.has(stage) and _makes_models(stage)):
            note(f"warning: {text} has changed since its {stale[0]} stage ran.", style="yellow")
        return run
    if Path(dvc.GRAPH).exists() and text in dvc.experiment_names(Path()):
        (folder := scratch / digest(text)).mkdir()
        for path in (PARAMS, OUT, *[DATA] * Path(dvc.DATA_FILE).exists()):
            dvc.fetch_revision(Path(), text, path, folder / path)
        return workspace_run(folder, text, home=Path())

    from keima.registry.downloads import fetch_run  # MLflow is slow to import

    folder, seconds, games = fetch_run(text.removeprefix("runs:/"))
    cost = sum(each for stage, each in seconds.items() if _makes_models(stage))
    return Run(text, folder, _settings(folder, games), cost)


def differences(settings: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Each run's value of the settings that differ, the seed aside."""
    keys = dict.fromkeys(key for each in settings for key in each if key != "seed")
    values = {key: [each.get(key) for each in settings] for key in keys}
    return {key: own for key, own in values.items() if any(value != own[0] for value in own)}


def _makes_models(stage: str) -> bool:
    return stage not in ("tournament", "report", dvc.CODE_STAGE)


def _settings(folder: Path, games: str) -> dict[str, Any]:
    """The file is only read, since checking a recipe would import its plug-ins."""
    try:
        held = flatten(yaml.safe_load((folder / PARAMS).read_bytes()))
    except (yaml.YAMLError, ValueError):
        raise KeimaError(f"{folder / PARAMS} is not valid YAML. Mend it.") from None
    graph = Recipe(graph="zero" if held.get("graph") == "zero" else "alphago")
    settings = flatten(graph.results()) | held  # an older run lacks the newer settings
    unused = ("name.", "resources.", "cluster.")
    return {k: v for k, v in settings.items() if not f"{k}.".startswith(unused)} | {GAMES: games}
