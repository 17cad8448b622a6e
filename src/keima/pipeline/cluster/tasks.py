"""The Kubeflow tasks that run one stage of the pipeline.

A task without GPUs first checks whether an earlier run has already made the stage's output, and
builds the stage's data caches. The work is then done in one of three ways: by that task itself, by
a Kubeflow TrainJob that it launches on several nodes, or by worker tasks. There is either one
worker for each share (shard) of the games to be played, or a single worker with the GPUs.
"""

import json
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock

from keima.base.errors import KeimaError, one_line_errors
from keima.base.files import (
    atomic_write,
    digest,
    link_or_copy,
    path_digest,
    read_json,
    remove,
    write_text,
)
from keima.base.progress import note
from keima.pipeline.cluster.context import RunContext, volume
from keima.pipeline.cluster.heartbeat import beating
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.runner import build_caches, find_inputs, make_job
from keima.stages.config.cluster import Pod
from keima.stages.job import Job
from keima.stages.recipe import flatten
from keima.stages.table import DATA, find_stage


class Artifact(Protocol):
    """The attributes of a Kubeflow Pipelines artifact that Keima's tasks use."""

    path: str
    metadata: dict[str, Any]


@one_line_errors()
def prepare_task(context: str, name: str) -> list[str]:
    """Build the data caches of the stage `name`, and list the worker tasks that still have to run.

    Kubeflow loops over the result, and passes each string to one `worker_task`. A string has the
    worker's number and the path of a file that holds `context`, the run's settings as JSON. The
    context cannot be a separate argument of the worker, since kfp.local would replace it with the
    loop's string.
    """
    parsed = RunContext.from_json(context)
    file = parsed.workspace / f".context-{digest(context)}.json"
    write_text(file, context)
    return [f"{number} {file}" for number in _Task(parsed, name).prepare()]


@one_line_errors()
def worker_task(item: str, name: str) -> None:
    """Do one worker's share of the stage `name`.

    `item` is one of the strings that `prepare_task` returned. It has the worker's number, and the
    path of a file with the run's settings.
    """
    number, _, file = item.partition(" ")
    _Task(RunContext.from_json(Path(file).read_text(encoding="utf-8")), name).work(int(number))


@one_line_errors()
def stage_task(
    context: str, name: str, inputs: Sequence[Artifact], output: Artifact, metrics: Artifact
) -> None:
    """Run whatever is left of the stage `name`, and fill the Kubeflow artifacts with its results.

    `inputs` are the artifacts of the earlier stages that it reads, in the order of `Stage.after`.
    """
    task = _Task(RunContext.from_json(context), name)
    task.check_inputs(inputs)
    task.finish()
    task.export(output, metrics)


class _Task:
    def __init__(self, context: RunContext, name: str) -> None:
        self._context, self._recipe = context, context.recipe()
        self._stage = stage = find_stage(self._recipe, name)
        self._cluster, self._output = context.cluster, context.workspace / stage.output
        inputs = {n: self._digest(n, f) for n, f in find_inputs(context.workspace, stage).items()}
        digests, file = {DATA: context.data} | inputs, context.input_digests(name)
        if not file.exists() or read_json(file) != digests:  # other shards may be reading it
            write_text(file, json.dumps(digests))
        self._digests, self._sources = digests, Sources()
        # `finished/` is the cluster's counterpart of DVC's run cache.
        settings = self._recipe.results(self._sources.settings(stage))
        key = digest([settings, inputs, self._sources.listing(stage)])
        self._finished = volume() / "finished" / f"{name}-{key}"

    @cached_property
    def _job(self) -> Job:
        root = self._context.workspace
        return make_job(root, self._recipe, self._stage, self._sources, self._digests)

    def check_inputs(self, artifacts: Sequence[Artifact]) -> None:
        """Raise KeimaError if an earlier stage's output has changed since Kubeflow recorded it."""
        for name, artifact in zip(self._stage.after, artifacts, strict=True):
            if artifact.metadata["digest"] != self._digests[name]:
                raise KeimaError(
                    f"{artifact.metadata['folder']} has changed since KFP recorded it as the "
                    f"output of {name}. Submit the run again with --no-cache."
                )

    def prepare(self) -> list[int]:
        """Build the stage's data caches, and return the numbers of the workers that must still run.

        Workers are numbered from 1. The list is empty if the stage has been finished before.
        """
        if self._finished.exists():
            return []
        build_caches(self._stage, self._job)
        numbers = range(1, self._cluster.workers(self._stage.kind) + 1)
        return [number for number in numbers if not self._shard_marker(number).exists()]

    def work(self, number: int) -> None:
        pod, shards = self._cluster.pod(self._stage.kind), self._cluster.shards(self._stage.kind)
        if shards == 1:
            with FileLock(f"{self._finished}.lock"):
                if not self._finished.exists():
                    self._run(pod)
        elif not self._finished.exists():
            self._keima(pod, "--shard", f"{number}/{shards}")
            self._shard_marker(number).touch()

    def finish(self) -> None:
        """Put the stage's output in the run's workspace, running the stage if needed.

        If any run has already made the same output, it is taken from the shared volume's
        `finished/` folder instead.
        """
        finished, output = self._finished, self._output
        with FileLock(f"{finished}.lock"):  # another run may be doing the same work
            if not finished.exists():
                self._run(self._cluster.task_pod(self._stage.kind))
                return
            note(f"{self._stage.name} was done by an earlier task.")
            if not (output.exists() and path_digest(output) == path_digest(finished)):
                self._digest_file(self._stage.name).unlink(missing_ok=True)
                _link_tree(finished, output)

    def export(self, artifact: Artifact, metrics: Artifact) -> None:
        """Copy the top-level files of the stage's output, and its metrics, to Kubeflow's artifacts.

        Subfolders, such as those of games, stay on the shared volume only.
        """
        output, generations = self._output, self._stage.generations
        if (page := output / "index.html").exists():
            Path(artifact.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(page, artifact.path)
        else:
            Path(artifact.path).mkdir(parents=True, exist_ok=True)
            # KFP downloads a task's inputs to its pod, and every block of generations is an input
            # of the tournament. So only the last block exports its weights.
            has_weights = not generations or self._recipe.generations in generations
            for file in filter(Path.is_file, output.iterdir()):
                if has_weights or file.suffix not in (".safetensors", ".pt"):
                    shutil.copyfile(file, Path(artifact.path, file.name))
        artifact.metadata.update(folder=str(output), digest=self._digest(self._stage.name, output))
        metrics.metadata.update(flatten(read_json(output / "metrics.json")))

    def _run(self, pod: Pod) -> None:
        name = self._stage.name
        self._digest_file(name).unlink(missing_ok=True)
        if self._cluster.nodes(self._stage.kind) > 1:
            from keima.pipeline.cluster import launcher, trainjob

            job = trainjob.describe(self._context, self._recipe, self._stage)
            with beating(self._context.heartbeat(name)):
                build_caches(self._stage, self._job)
                launcher.run(job, self._cluster.start_minutes)
        else:
            self._keima(pod)
        if name != "report":  # the report always runs, since it also closes the MLflow run
            _link_tree(self._output, self._finished)

    def _keima(self, pod: Pod, *options: str) -> None:
        """Run `keima stage`. Signals are forwarded to it, so that it can save a checkpoint."""
        arguments = self._context.stage_arguments(self._recipe, self._stage, pod)
        with subprocess.Popen([sys.executable, "-m", "keima", *arguments, *options]) as process:
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda received, _: process.send_signal(received))
        if status := process.returncode:
            raise SystemExit(status if status > 0 else 128 - status)

    def _digest(self, name: str, folder: Path) -> str:
        """Return the hash of `folder`, which is the stage's input or output called `name`.

        The first task to need the hash saves it in a file, which later tasks read.
        """
        if not (file := self._digest_file(name)).exists():
            write_text(file, path_digest(folder))
        return file.read_text(encoding="utf-8")

    def _digest_file(self, name: str) -> Path:
        return self._context.workspace / f".{name}.digest"

    def _shard_marker(self, number: int) -> Path:
        """Return the path of the file that says that worker `number` has played its share of games.

        The file is in the same work folder as those games, so that it is deleted together with
        them.
        """
        shards = self._cluster.shards(self._stage.kind)
        return self._job.work / f"shard-{number}-of-{shards}-{self._finished.name}"


def _link_tree(source: Path, target: Path) -> None:
    """Replace `target` with a copy of `source`, made of hard links where possible."""
    with atomic_write(target) as draft:
        shutil.copytree(source, draft, copy_function=link_or_copy)
        remove(target)
