"""Starting a run from Python, and reading its metrics and curves as DataFrames."""

import os
import signal
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_jsonable_python

from keima.api.environment import temporary_environment
from keima.base.errors import TERMINATION_LOG, KeimaError
from keima.pipeline.experiments.runs import Run, find_run, workspace_run
from keima.pipeline.workspace.running import run_workspace
from keima.stages.recipe import PARAMS, yaml_value
from keima.stages.table import OUT


@dataclass(frozen=True, eq=False, repr=False)
class RunResults:
    """The metrics and training curves of a run's finished stages."""

    name: str
    """The run's folder, or the name by which it was found."""
    metrics: pd.DataFrame
    """A row for each metric, indexed by `stage` and `metric`, with the one column `value`."""
    curves: dict[str, pd.DataFrame]
    """The training curves, as one table for each stage that has any, by the stage's name.

    A table is indexed by `step`, and has a column for each curve, such as `loss`.
    """

    def __repr__(self) -> str:
        curves = ", ".join(self.curves) or "no stage"
        return f"<RunResults of {self.name}: {len(self.metrics)} metrics, curves of {curves}>"


def run(
    folder: str | Path,
    recipe: str | Path | None = None,
    *,
    games: str | Path | Sequence[str | Path] = (),
    overrides: Mapping[str, Any] | None = None,
    add_games: str | Path | Sequence[str | Path] = (),
    until: str | None = None,
) -> RunResults:
    """Run every stage of the training pipeline that is out of date, and return the results.

    The arguments are those of the command `keima run`. `folder` is the workspace, which holds the
    run's settings, games and outputs, and is created if needed. `recipe` is the name or YAML file
    of the settings, and `overrides` changes some of them, as in `{"sl_policy.steps": 500}`.

    A failed stage raises KeimaError. An interrupt raises KeyboardInterrupt once the running stage
    has saved its work, and the same call then resumes it.
    """
    if threading.current_thread() is not threading.main_thread():
        raise KeimaError("Only the main thread can stop a run on an interrupt. Start it there.")
    root, recipe_name = _path(folder), str(_path(recipe)) if recipe else None
    changes = _as_text(overrides or {})
    with temporary_environment(), tempfile.NamedTemporaryFile("r", encoding="utf-8") as log:
        os.environ[TERMINATION_LOG] = log.name  # a stage copies its one-line error there
        try:
            status = run_workspace(
                root, recipe_name, _paths(games), changes, _paths(add_games), until
            )
        except SystemExit as stop:
            if stop.code == 128 + signal.SIGINT:
                raise KeyboardInterrupt from None
            raise
        if status:
            unknown = f"It ended with status {status}. See its output on standard error."
            raise KeimaError(f"A stage failed. {log.read().removeprefix('keima: ') or unknown}")
    return read_run(root)


def read_run(name: str | Path) -> RunResults:
    """Return the metrics and training curves of an earlier run.

    `name` is the run's folder (its workspace), the name of a DVC experiment in the current
    directory's workspace, or the name or id of a run in MLflow.
    """
    # `find_run` would ask DVC about a workspace, which DVC refuses while a stage is running there.
    if (_path(name) / PARAMS).is_file():
        return _results(workspace_run(_path(name), str(name)))
    with temporary_environment(), tempfile.TemporaryDirectory() as scratch:
        return _results(find_run(str(name), Path(scratch)))


def _results(found: Run) -> RunResults:
    rows = [(stage, *pair) for stage in found.stages for pair in found.metrics(stage).items()]
    metrics = pd.DataFrame(rows, columns=["stage", "metric", "value"])
    files = {stage: found.folder / OUT / stage / "curves.csv" for stage in found.stages}
    curves = {
        stage: pd.read_csv(file, index_col="step") for stage, file in files.items() if file.exists()
    }
    return RunResults(found.name, metrics.set_index(["stage", "metric"]).sort_index(), curves)


def _path(name: str | Path) -> Path:
    return Path(name).expanduser()


def _paths(names: str | Path | Sequence[str | Path]) -> list[Path]:
    return [_path(names)] if isinstance(names, str | Path) else [_path(each) for each in names]


def _as_text(overrides: Mapping[str, Any]) -> list[str]:
    """Convert a dictionary of settings to the `KEY=VALUE` texts that `--set` takes.

    The dictionary's values may include paths and NumPy's numbers.
    """
    if not isinstance(overrides, Mapping):
        raise KeimaError('overrides is a dictionary. Write {"sl_policy.steps": 500}, say.')
    plain = to_jsonable_python(dict(overrides), fallback=_from_numpy)
    return [f"{key}={yaml_value(value)}" for key, value in plain.items()]


def _from_numpy(value: object) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise KeimaError(f"No setting takes a {type(value).__name__}. Give a number or some text.")
    return value.tolist()
