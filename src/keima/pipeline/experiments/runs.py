"""Reading a finished run from a workspace, a DVC experiment or an MLflow run."""

import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from keima.base.errors import KeimaError
from keima.base.files import digest, path_digest, read_json
from keima.base.progress import warn
from keima.data.positions import PositionDataset
from keima.data.report import read_test_set
from keima.data.store import GameStore, Split
from keima.models.registry import tags
from keima.pipeline.workspace import dvc
from keima.pipeline.workspace.graph import own_stages
from keima.pipeline.workspace.times import read_times
from keima.stages.recipe import PARAMS, Recipe, flatten
from keima.stages.table import DATA, OUT, WORK

GAMES, CODE = "games", "code"
"""The keys in `Run.settings` for the digests of the run's game archives and of its source code."""


@dataclass(frozen=True)
class Run:
    """A finished run: its settings, its outputs and the time that it took."""

    name: str
    folder: Path
    """The folder that has the run's settings file, `params.yaml`, and its output folder, `out`."""
    settings: dict[str, Any]
    """The settings that affect the run's results, by dotted key."""
    seconds: float | None
    """The total time of the stages that made the run's models, or None if it is unknown."""
    stages: Collection[str]
    """The names of the stages whose outputs belong to the run.

    The run's `out` folder may also hold outputs that are left over from earlier settings.
    """

    def has(self, stage: str) -> bool:
        return stage in self.stages

    def metrics(self, stage: str) -> dict[str, float]:
        file = self.folder / OUT / stage / "metrics.json"
        return flatten(read_json(file)) if self.has(stage) else {}

    @property
    def test_set(self) -> str:
        """A digest that is equal for two runs only if they were tested on the same games."""
        settings = {k: v for k, v in self.settings.items() if k.startswith((GAMES, "ingest."))}
        return read_test_set(self.folder / OUT / "ingest") or digest(settings)

    @contextmanager
    def positions(self, split: Split, komi: float | None = None) -> Iterator[PositionDataset]:
        """Yield a dataset of the positions in the training, validation or test split of the games.

        The games are those that the run read from its archives. If `komi` is given, only games with
        a result, no handicap and a komi close to `komi` are included.
        """
        store = GameStore(self.folder / OUT / "ingest/games")
        with tempfile.TemporaryDirectory(dir=self.folder / WORK) as cache:
            yield PositionDataset(store, Path(cache), split, komi)


def output_digests(folder: Path, stages: Collection[str]) -> dict[str, str]:
    return {stage: path_digest(folder / OUT / stage) for stage in stages}


def workspace_run(
    folder: Path, name: str, wanted: Collection[str] | None = None, home: Path | None = None
) -> Run:
    """Read the run in a workspace. If `wanted` is given, only those stages are included.

    If `folder` is a copy, `home` is the workspace where the stages ran, which has their times.
    """
    names = own_stages(folder)
    stages = [stage for stage in wanted or names if (folder / OUT / stage).is_dir()]
    if not (outputs := output_digests(folder, list(filter(_makes_models, stages)))):
        raise KeimaError(f"{name} has not run. Finish it with `keima run`.")
    times = read_times(home or folder, outputs)
    seconds = sum(each.seconds for each in times.values()) if len(times) == len(outputs) else None
    games = path_digest(folder / DATA) if (folder / DATA).is_dir() else ""
    listings = (folder / dvc.LISTINGS / f"{stage}.txt" for stage in names)
    code = digest([file.read_text(encoding="utf-8") for file in listings if file.exists()])
    return Run(
        name, folder.absolute(), _settings(folder) | {GAMES: games, CODE: code}, seconds, stages
    )


def find_run(text: str, scratch: Path) -> Run:
    """Return the run that `text` names.

    The name is tried first as a workspace's folder, then as a DVC experiment of the current
    workspace, and then as an MLflow run.
    """
    if (folder := Path(text).expanduser()).is_dir():
        if not (folder / PARAMS).is_file():
            raise KeimaError(f"{folder} is no workspace: it has no {PARAMS}. Name a finished one.")
        return _as_made(workspace_run(folder, text))
    if Path(dvc.GRAPH).exists() and (commit := dvc.find_experiment(Path(), text)):
        paths = [PARAMS, OUT, DATA] if Path(dvc.DATA_FILE).exists() else [PARAMS, OUT]
        dvc.fetch_commit(Path(), commit, paths, folder := scratch / digest(text))
        return workspace_run(folder, text, home=Path())

    from keima.models.registry.downloads import fetch_run  # MLflow is slow to import

    folder, seconds, known = fetch_run(text)
    cost = sum(each for stage, each in seconds.items() if _makes_models(stage))
    digests = {GAMES: known.get(tags.DATA, ""), CODE: known.get(tags.CODE, "")}
    return Run(text, folder, _settings(folder) | digests, cost, list(seconds))


def differences(settings: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Return each run's value for every setting that differs among the runs, except the seed."""
    keys = dict.fromkeys(key for each in settings for key in each if key != "seed")
    values = {key: [each.get(key) for each in settings] for key in keys}
    return {key: own for key, own in values.items() if any(value != own[0] for value in own)}


def _as_made(run: Run) -> Run:
    """Return a copy of `run` whose `settings` describe how its models were really trained.

    The workspace's settings, games or code may have been changed since a stage ran. For such a
    stage, the values that `dvc.lock` recorded replace the current ones, and a warning is printed.
    """
    origins, settings = dvc.stale_origins(run.folder), dict(run.settings)
    stale = [stage for stage in run.stages if stage in origins and stage != "report"]
    for stage in stale:
        made_with, hashes = origins[stage]
        sections = tuple(f"{key}." for key in made_with)  # such as the settings of a plug-in
        settings = {key: value for key, value in settings.items() if not key.startswith(sections)}
        settings |= flatten(made_with)
        if DATA in hashes:
            settings[GAMES] = digest(hashes[DATA])
        if listing := hashes.get(f"{dvc.LISTINGS}/{stage}.txt"):
            settings[CODE] = digest([settings[CODE], listing])
    if stale:
        warn(f"{run.name} has changed since its {stale[0]} stage ran.")
    return replace(run, settings=settings)


def _makes_models(stage: str) -> bool:
    return stage not in ("tournament", "promote", "report")


def _settings(folder: Path) -> dict[str, Any]:
    """Return the settings in a run's `params.yaml` that affect its results, by dotted key.

    The file is not validated, since that would import any plug-ins (users' code) that it names.
    """
    try:
        held = flatten(yaml.safe_load((folder / PARAMS).read_bytes()))
    except (yaml.YAMLError, ValueError):
        raise KeimaError(f"{folder / PARAMS} is not valid YAML. Mend it.") from None
    graph = Recipe(
        graph=held["graph"] if held.get("graph") in ("zero", "distil", "finetune") else "alphago"
    )
    settings = flatten(graph.results()) | held  # an older run lacks the newer settings
    unused = ("name.", "project.", "resources.", "cluster.")
    return {k: v for k, v in settings.items() if not f"{k}.".startswith(unused)}
