"""A stage as tasks. One without GPUs looks for its output first, and builds its caches.

The work is then done by that task itself, by a TrainJob that it launches, or by worker tasks, which
are the shards of its games or the one pod with its GPUs.
"""

import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock

from keima.base.errors import one_line_errors
from keima.base.files import atomic_write, digest, path_digest, read_json, write_json
from keima.base.progress import note
from keima.cluster.commands import stage_arguments
from keima.cluster.context import RunContext
from keima.cluster.heartbeat import beating
from keima.cluster.volume import Volume, mirror
from keima.config.cluster import Pod
from keima.config.recipe import flatten
from keima.stages.job import Job
from keima.stages.table import DATA, find_stage
from keima.workspace.code import Sources
from keima.workspace.runner import build_caches, find_inputs, make_job


class Artifact(Protocol):
    """As much of a KFP artifact as is used here."""

    path: str
    metadata: dict[str, Any]


def prepare_task(context: str, name: str) -> list[str]:
    """Return a loop item for each worker that has work left: its number and the context's file.

    The context cannot be an argument of its own, since kfp.local would replace that by the item.
    """
    with one_line_errors():
        parsed = RunContext.from_json(context)
        with atomic_write(file := parsed.workspace / f".context-{digest(context)}.json") as draft:
            draft.write_text(context, encoding="utf-8")
        return [f"{number} {file}" for number in _Task(parsed, name).prepare()]


def worker_task(item: str, name: str) -> None:
    with one_line_errors():
        number, _, file = item.partition(" ")
        _Task(RunContext.from_json(Path(file).read_text(encoding="utf-8")), name).work(int(number))


def stage_task(context: str, name: str, output: Artifact, metrics: Artifact) -> None:
    with one_line_errors():
        task = _Task(RunContext.from_json(context), name)
        task.finish()
        task.export(output, metrics)


class _Task:
    def __init__(self, context: RunContext, name: str) -> None:
        self._context, self._recipe = context, context.recipe()
        self._stage = stage = find_stage(self._recipe, name)
        self._cluster, self._output = self._recipe.cluster, context.workspace / stage.output
        inputs = find_inputs(context.workspace, stage)
        digests = {DATA: context.data} | {n: self._digest(n, path) for n, path in inputs.items()}
        file = context.input_digests(name)
        if not file.exists() or read_json(file) != digests:  # other shards may be reading it
            with atomic_write(file) as draft:
                write_json(draft, digests)
        self._digests = digests
        self._finished = Volume.mounted().finished(self._recipe, stage, digests)

    def prepare(self) -> list[int]:
        """Workers are numbered from 1."""
        if self._finished.exists():
            return []
        self._build_caches()
        numbers = range(1, self._cluster.workers(self._stage.kind) + 1)
        return [number for number in numbers if not self._shard_done(number).exists()]

    def work(self, number: int) -> None:
        pod, shards = self._cluster.pod(self._stage.kind), self._cluster.shards(self._stage.kind)
        if shards == 1:
            with FileLock(f"{self._finished}.lock"):
                if not self._finished.exists():
                    self._run(pod)
        elif not self._finished.exists():
            _keima([*self._arguments(pod), "--shard", f"{number}/{shards}"])
            self._shard_done(number).touch()

    def finish(self) -> None:
        """Leave the stage's output in the workspace."""
        finished, output = self._finished, self._output
        with FileLock(f"{finished}.lock"):  # another run may be doing this very work
            if not finished.exists():
                self._run(self._cluster.task_pod(self._stage.kind))
                return
            note(f"{self._stage.name} was done by an earlier task.")
            if not (output.exists() and path_digest(output) == path_digest(finished)):
                self._context.output_digest(self._stage.name).unlink(missing_ok=True)
                mirror(finished, output)

    def export(self, artifact: Artifact, metrics: Artifact) -> None:
        """An artifact gets the top-level files. Games stay on the volume, where it points."""
        output = self._output
        if (page := output / "index.html").exists():
            Path(artifact.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(page, artifact.path)
        else:
            shutil.copytree(output, artifact.path, ignore=_folders, dirs_exist_ok=True)
        artifact.metadata.update(folder=str(output), digest=self._digest(self._stage.name, output))
        metrics.metadata.update(flatten(read_json(output / "metrics.json")))

    def _run(self, pod: Pod) -> None:
        name = self._stage.name
        self._context.output_digest(name).unlink(missing_ok=True)
        if self._cluster.nodes(self._stage.kind) > 1:
            from keima.cluster import launcher, trainjob

            job = trainjob.describe(self._context, self._recipe, self._stage)
            with beating(self._context.heartbeat(name)):
                self._build_caches()
                launcher.run(job, self._cluster.start_minutes)
        else:
            _keima(self._arguments(pod))
        if name != "report":  # it also closes the MLflow run, so it always has work to do
            mirror(self._output, self._finished)

    def _arguments(self, pod: Pod) -> list[str]:
        return stage_arguments(self._context, self._recipe, self._stage, pod)

    def _digest(self, name: str, folder: Path) -> str:
        """Of an input or output. The first task to need it does the hashing."""
        if not (file := self._context.output_digest(name)).exists():
            with atomic_write(file) as draft:
                draft.write_text(path_digest(folder))
        return file.read_text()

    def _job(self) -> Job:
        root = self._context.workspace
        return make_job(root, self._recipe, self._stage, Sources(), self._digests)

    def _build_caches(self) -> None:
        build_caches(self._stage, self._job())

    def _shard_done(self, number: int) -> Path:
        """It lies with the shard's games, and is deleted with them."""
        shards = self._cluster.shards(self._stage.kind)
        return self._job().work / f"shard-{number}-of-{shards}-{self._finished.name}"


def _folders(parent: str, names: Sequence[str]) -> list[str]:
    return [name for name in names if Path(parent, name).is_dir()]


def _keima(arguments: Sequence[str]) -> None:
    """A signal is passed on, and then waited out, so that the stage can save."""
    with subprocess.Popen([sys.executable, "-m", "keima", *arguments]) as process:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda received, _: process.send_signal(received))
    if status := process.returncode:
        raise SystemExit(status if status > 0 else 128 - status)
