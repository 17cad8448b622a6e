"""A stage as a task: in this pod, in a TrainJob, or not at all if its output exists."""

import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock

from keima.base.errors import one_line_errors
from keima.base.files import path_digest, read_json
from keima.base.progress import note
from keima.cluster.commands import stage_arguments
from keima.cluster.heartbeat import beating
from keima.cluster.ticket import Ticket
from keima.cluster.volume import Volume, mirror
from keima.stages.recipe import flatten
from keima.stages.table import find_stage


class Artifact(Protocol):
    """As much of a KFP artifact as is used here."""

    path: str
    metadata: dict[str, Any]


def stage_task(ticket: str, name: str, output: Artifact, metrics: Artifact) -> None:
    with one_line_errors():
        _export(_run_stage(Ticket.redeem(ticket), name), output, metrics)


def shard_task(ticket: str, name: str, number: int) -> None:
    """Shards are numbered from 1."""
    with one_line_errors():
        _run_shard(Ticket.redeem(ticket), name, int(number))  # KFP's numbers are floats


def _run_stage(ticket: Ticket, name: str) -> Path:
    """Return the stage's output folder."""
    recipe = ticket.recipe()
    stage = find_stage(recipe, name)
    output = ticket.workspace / stage.output
    finished = Volume.mounted().finished(ticket.workspace, recipe, stage)
    with FileLock(f"{finished}.lock"):  # another run may be doing this very work
        if finished.exists():
            note(f"{name} was done by an earlier task.")
            if not (output.exists() and path_digest(output) == path_digest(finished)):
                mirror(finished, output)
            return output
        if recipe.cluster.nodes(stage.kind) > 1:
            from keima.cluster import trainjob

            with beating(ticket.heartbeat(name)):
                trainjob.run(trainjob.describe(ticket, recipe, stage))
        else:
            _keima(stage_arguments(ticket, recipe, stage))
        if name != "report":  # it also closes the MLflow run, so it always has work to do
            mirror(output, finished)
    return output


def _run_shard(ticket: Ticket, name: str, shard: int) -> None:
    recipe = ticket.recipe()
    stage = find_stage(recipe, name)
    if not Volume.mounted().finished(ticket.workspace, recipe, stage).exists():
        share = f"{shard}/{recipe.cluster.shards(stage.kind)}"
        _keima([*stage_arguments(ticket, recipe, stage), "--shard", share])


def _export(output: Path, artifact: Artifact, metrics: Artifact) -> None:
    """An artifact gets the output's top-level files. Games stay on the volume, where it points."""
    if (page := output / "index.html").exists():
        Path(artifact.path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(page, artifact.path)
    else:
        shutil.copytree(output, artifact.path, ignore=_folders, dirs_exist_ok=True)
    artifact.metadata.update(folder=str(output), digest=path_digest(output))
    metrics.metadata.update(flatten(read_json(output / "metrics.json")))


def _folders(parent: str, names: Sequence[str]) -> list[str]:
    return [name for name in names if Path(parent, name).is_dir()]


def _keima(arguments: Sequence[str]) -> None:
    """A signal is passed on, and then waited out, so that the stage can save."""
    with subprocess.Popen([sys.executable, "-m", "keima", *arguments]) as process:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda received, _: process.send_signal(received))
    if status := process.returncode:
        raise SystemExit(status if status > 0 else 128 - status)
