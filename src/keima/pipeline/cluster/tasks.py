"""The Kubeflow tasks that run one stage of the pipeline.

A task without GPUs first checks whether an earlier run has already made the stage's output, and
builds the stage's data caches. The work is then done in one of three ways: by that task itself, by
a Kubeflow TrainJob that it launches on several nodes, or by worker tasks. There is either one
worker for each share (shard) of the games to be played, or a single worker with the GPUs.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock

from keima.base.errors import KeimaError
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
from keima.pipeline.cluster.retries import with_retries
from keima.pipeline.cluster.stage_process import run_stage_process
from keima.pipeline.cluster.submission import Submission
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.runner import build_caches, find_inputs, make_job
from keima.stages.config.cluster import Pod
from keima.stages.job import Job
from keima.stages.recipe import Recipe, flatten
from keima.stages.table import DATA, find_stage, stage_table


class Artifact(Protocol):
    """The attributes of a Kubeflow Pipelines artifact that Keima's tasks use."""

    path: str
    metadata: dict[str, Any]


def task_inputs(recipe: Recipe) -> dict[str, list[str]]:
    """Return the name of each stage's task in running order, with the tasks that it reads from.

    All the blocks of generations of a Zero recipe share the task `zero`, so that the size of the
    graph does not depend on their number.
    """
    kinds = {stage.name: stage.kind for stage in stage_table(recipe)}
    inputs: dict[str, list[str]] = {}
    for stage in stage_table(recipe):
        inputs.setdefault(stage.kind, list(dict.fromkeys(kinds[name] for name in stage.after)))
    return inputs


def prepare_task(kind: str) -> list[str]:
    """Build the data caches of a stage, and return the numbers of the workers that must still run.

    They are strings, since Kubeflow Pipelines cannot loop over numbers.
    """
    for task in _tasks(kind):
        if not task.take_finished():
            return [str(number) for number in task.prepare()]
    return []


def worker_task(number: str, kind: str) -> None:
    """Do one worker's share of a stage. `number` is one of those that `prepare_task` returned."""
    for task in _tasks(kind):
        task.work(int(number))


def stage_task(kind: str, inputs: Sequence[Artifact], output: Artifact, metrics: Artifact) -> None:
    """Run whatever is left of a stage, and fill the Kubeflow artifacts with its results.

    `inputs` are the artifacts of the tasks that it reads, in the order of `task_inputs`.
    """
    for number, task in enumerate(_tasks(kind)):
        if number == 0:
            task.check_inputs(inputs)
        task.finish()
    task.export(output, metrics)


def _tasks(kind: str) -> Iterator["_Task"]:
    """Yield the work of a stage, or of each block of generations once the last has its output."""
    context = Submission.current().context()
    for stage in stage_table(context.recipe()):
        if stage.kind == kind:
            yield _Task(context, stage.name)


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
        latest = {find_stage(self._recipe, name).kind: name for name in self._stage.after}
        for name, artifact in zip(latest.values(), artifacts, strict=True):
            if artifact.metadata["digest"] != self._digests[name]:
                raise KeimaError(
                    f"{artifact.metadata['folder']} has changed since KFP recorded it as the "
                    f"output of {name}. Submit the run again."
                )

    def prepare(self) -> list[int]:
        """Build the stage's data caches, and return the numbers of the workers that must still run.

        Workers are numbered from 1.
        """
        build_caches(self._stage, self._job)
        numbers = range(1, self._cluster.workers(self._stage.kind) + 1)
        return [number for number in numbers if not self._shard_marker(number).exists()]

    def work(self, number: int) -> None:
        pod, shards = self._cluster.pod(self._stage.kind), self._cluster.shards(self._stage.kind)
        if shards == 1:
            self.finish(pod)
        elif not self._finished.exists():
            share = ("--shard", f"{number}/{shards}")
            with_retries(lambda: self._keima(pod, *share), self._cluster.retries)
            self._shard_marker(number).touch()

    def finish(self, pod: Pod | None = None) -> None:
        """Put the stage's output in the run's workspace, running the stage in `pod` if needed.

        By default, `pod` is that of the stage's own task.
        """
        # Another run may be doing the same work, or the same training for more or fewer steps.
        with FileLock(self._job.work / "task.lock"):
            if self.take_finished():
                note(f"  {self._stage.name} was done by an earlier task.")
                return
            own = pod or self._cluster.task_pod(self._stage.kind)
            with_retries(lambda: self._run(own), self._cluster.retries)

    def take_finished(self) -> bool:
        """Take the stage's output from the volume's `finished/` folder, if any run has made it."""
        finished, output = self._finished, self._output
        if not finished.exists():
            return False
        if not (output.exists() and path_digest(output) == path_digest(finished)):
            self._digest_file(self._stage.name).unlink(missing_ok=True)
            _link_tree(finished, output)
        return True

    def export(self, artifact: Artifact, metrics: Artifact) -> None:
        """Copy the top-level files of the stage's output, and its metrics, to Kubeflow's artifacts.

        Subfolders, such as those of games, stay on the shared volume only.
        """
        output = self._output
        if (page := output / "index.html").exists():
            Path(artifact.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(page, artifact.path)
        else:
            Path(artifact.path).mkdir(parents=True, exist_ok=True)
            for file in filter(Path.is_file, output.iterdir()):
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
                launcher.run(job, self._stage.kind, self._cluster.start_minutes)
        else:
            self._keima(pod)
        if name != "report":  # the report always runs, since it also closes the MLflow run
            _link_tree(self._output, self._finished)

    def _keima(self, pod: Pod, *options: str) -> None:
        arguments = self._context.stage_arguments(self._recipe, self._stage, pod)
        run_stage_process(self._stage, [*arguments, *options])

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
