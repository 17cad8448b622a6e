"""Running one stage of the pipeline, with tracking in MLflow.

A stage runs in a work folder under `work/`, which keeps its checkpoints and caches. Its output is
moved to `out/` only when it has finished.
"""

import importlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from keima.base.errors import KeimaError
from keima.base.files import digest, exclusive, flush, path_digest, remove, write_json
from keima.base.progress import Counter, is_main_process, note, observed_by, warn
from keima.base.provenance import Provenance
from keima.base.settings import Settings
from keima.base.workers import at_intervals
from keima.pipeline.tracking.runs import PipelineRun, StageRun
from keima.pipeline.tracking.system import system_metrics
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.scaffold import read_recipe
from keima.pipeline.workspace.times import Stopwatch, read_times, record_time
from keima.pipeline.workspace.torchrun import check_batch
from keima.stages.baselines import warning, warnings
from keima.stages.job import Job, Metrics
from keima.stages.recipe import Recipe
from keima.stages.table import DATA, OUT, PROMOTE, WORK, Stage, find_stage, stage_table
from keima.training.settings import Optimisation

WORK_LOCK, _PROGRESS = "lock", "progress.json"
_COUNTERS = TypeAdapter(list[Counter])
_INTERVAL = 30  # seconds between records of a stage's time and its machine's load


def run_stage(
    root: Path,
    recipe: Recipe,
    name: str,
    shard: tuple[int, int] | None = None,
    digests: Mapping[str, str] | None = None,
) -> None:
    """Run the stage `name`, track it in MLflow, and move its finished output to `out/`.

    With `shard`, a pair of an index and a count, this process plays only that share of the stage's
    games. Such a process, like any rank but the first in distributed training, tracks nothing and
    writes nothing to `out/`. `digests` has the hashes of the stage's inputs and of the `data`
    folder, by name, if the caller has already computed them.
    """
    stage, sources = find_stage(recipe, name), Sources()
    if shard and not stage.shards:
        raise KeimaError(f"{name} cannot be sharded. Leave out --shard.")
    ranks = int(os.environ.get("WORLD_SIZE", "1"))
    if ranks > 1 and not stage.training:
        raise KeimaError(f"{name} trains nothing. Run it without torchrun.")
    check_batch(recipe, stage, ranks)
    job = replace(make_job(root, recipe, stage, sources, digests), shard=shard)
    extent = sum(recipe.results(_extent_keys(recipe, stage)).values())
    if shard:
        with (
            _only_player_of(job.work, shard),
            at_intervals(Stopwatch(job.work, extent).save, _INTERVAL),
        ):
            importlib.import_module(stage.module).run(job)
        return
    if not is_main_process():
        importlib.import_module(stage.module).run(job)
        return

    from keima.pipeline.tracking.client import deliver  # MLflow takes seconds to import

    note(name, style="bold")
    _warn_of_long_warm_up(recipe, stage)
    started, keys = time.monotonic(), sources.settings(stage)
    settings = read_recipe(root).results(keys)
    code = sources.digest(stage_table(recipe))
    if digests is not None:
        data = digests[DATA]
    else:
        data = path_digest(root / DATA) if (root / DATA).exists() else ""
    pipeline = PipelineRun(recipe, root, data, code)
    times = read_times(root, job.digests)
    provenance = Provenance(commit=pipeline.commit, data=data, code=code, times=times)
    earlier = {each: job.digests[each] for each in stage.after}
    games = {stage.inputs[n]: job.digests[n] for n in stage.inputs if _has_games(job.inputs[n])}
    module = importlib.import_module(stage.module)  # before the flush thread starts to import
    busy = f"{name} is already running in this workspace. Wait for it."
    with (
        exclusive(job.work / WORK_LOCK, busy, seconds=30),
        pipeline.outbox.background_flush(deliver),
        pipeline.stage(stage, keys, job.work, games) as run,
        _recording_progress(job.work),
    ):
        if digests is None:  # on a cluster, the run's first task has done this
            pipeline.record_inputs(keep_copies=True)
        if stage.name == PROMOTE:  # it needs its models to be in MLflow
            pipeline.adopt(earlier)
            pipeline.flush(deliver)
        remove(job.out)
        job.out.mkdir()
        stopwatch = Stopwatch(job.work, extent)
        metrics = _monitored(module.run, replace(job, provenance=provenance), run, stopwatch)
        write_json(job.out / "metrics.json", metrics)
        # DVC records the settings and inputs as they are when a stage ends.
        has_new_inputs = find_work(root, recipe, stage, sources, digests)[0] != job.work
        if has_new_inputs or settings != read_recipe(root).results(keys):
            raise KeimaError(f"The settings or inputs of {name} changed as it ran. Run it again.")
        if problem := warning(name, job.out):
            warn(problem)
        taken = stopwatch.total()
        output = run.finish(metrics | {"seconds": taken.seconds}, job.out, problem)
        record_time(root, output, taken)
        if stage.name == "report":
            pipeline.log_report(metrics, job.out, warnings(job.outputs))
            pipeline.finish(earlier)
        _publish(job, root / stage.output)
        if stage.training:  # a model can be traced even if its pipeline never finishes
            pipeline.link(earlier | {name: output})
    note(f"  done in {timedelta(seconds=round(time.monotonic() - started))}")


def _warn_of_long_warm_up(recipe: Recipe, stage: Stage) -> None:
    """Warn if a stage's training ends during its warm-up. A short trial may mean to."""
    own = recipe.section(stage.training) if stage.training else None
    if isinstance(own, Optimisation) and own.warmup_steps > own.steps and not stage.generations:
        warn(
            f"{stage.training}.warmup_steps is {own.warmup_steps:,}, and there are only "
            f"{own.steps:,} steps, so the learning rate never reaches its peak. Lower it."
        )


def _has_games(folder: Path) -> bool:
    return folder.name == DATA or any(folder.glob("*/*.parquet")) or (folder / "games").is_dir()


def _monitored(
    function: Callable[[Job], Metrics], job: Job, run: StageRun, stopwatch: Stopwatch
) -> Metrics:
    def log(step: int, figures: Mapping[str, float]) -> None:
        stopwatch.mark(step)
        run.log_point(step, figures)

    def record() -> None:
        stopwatch.save()
        with suppress(OSError):  # the stage itself reports a full disk
            run.log(system_metrics())

    with at_intervals(record, _INTERVAL):
        return function(replace(job, log=log))


def make_job(
    root: Path, recipe: Recipe, stage: Stage, sources: Sources, digests: Mapping[str, str] | None
) -> Job:
    """Return the `Job` that a stage's code is given, with its settings, inputs and folders.

    The stage's work folder, which keeps its checkpoints and caches, is created if needed.
    """
    work, own = find_work(root, recipe, stage, sources, digests)
    work.mkdir(parents=True, exist_ok=True)
    inputs = find_inputs(root, stage)
    method = digest(method_of(recipe, stage, sources))
    return Job(recipe, inputs, own, work, work / OUT, generations=stage.generations, method=method)


def build_caches(stage: Stage, job: Job) -> None:
    """Build the data caches that a stage will read, so that its GPUs need not wait for them."""
    if prepare := getattr(importlib.import_module(stage.module), "prepare", None):
        prepare(job)


def find_inputs(root: Path, stage: Stage) -> dict[str, Path]:
    """Return a stage's input folders by name. Raise KeimaError if one is missing."""
    inputs = {name: root / folder for name, folder in stage.inputs.items()}
    for name, folder in inputs.items():
        if not folder.is_dir():
            remedy = f"Run {name} first." if name in stage.after else "Check the path."
            raise KeimaError(f"{stage.name} reads {folder}, which is no folder. {remedy}")
    return inputs


def find_work(
    root: Path,
    recipe: Recipe,
    stage: Stage,
    sources: Sources,
    known: Mapping[str, str] | None = None,
) -> tuple[Path, dict[str, str]]:
    """Return the folder for a stage's checkpoints and caches, and the hash of each input by name.

    The folder's name includes a hash of the stage's inputs, its code, and the settings that it
    reads, so a change to any of them starts the work afresh. Settings that only say how much work
    to do, such as the number of steps, are left out, so that raising one continues the earlier
    work. `known` has the inputs' hashes, if they have already been computed.
    """
    inputs = find_inputs(root, stage)
    digests = {name: known[name] if known else path_digest(path) for name, path in inputs.items()}
    settings, code = method_of(recipe, stage, sources)
    return root / WORK / f"{stage.work_name}-{digest([settings, digests, code])}", digests


def method_of(recipe: Recipe, stage: Stage, sources: Sources) -> tuple[dict[str, Any], str]:
    """Return the settings and the code that determine how a stage computes its results.

    The first item has the settings' values by key. It leaves out those that only say how much work
    to do, such as the number of steps. The second is a text with the hash and name of each source
    file that the stage uses.
    """
    keys = set(sources.settings(stage)) - set(_extent_keys(recipe, stage))
    return recipe.results(list(keys)), sources.listing(stage)


def _extent_keys(recipe: Recipe, stage: Stage) -> list[str]:
    sections = {key: recipe.section(key) for key in stage.settings}
    return [
        f"{key}.{name}"
        for key, own in sections.items()
        if isinstance(own, Settings)
        for name in own.extent()
    ]


def read_progress(work: Path) -> list[Counter]:
    """Return the progress of each loop of the stage that is running in the folder `work`.

    The loops are nested, and the outermost comes first. The list is empty if the folder has no
    progress file.
    """
    with suppress(OSError, ValueError):
        return _COUNTERS.validate_json((work / _PROGRESS).read_bytes())
    return []


@contextmanager
def _only_player_of(work: Path, shard: tuple[int, int]) -> Iterator[None]:
    """Hold a lock for the `with` block, so that only one process plays a shard's games.

    A shard is one share of a stage's games, given as its index and the number of shards. A second
    process waits for the lock, and then finds that the games have been played.
    """
    lock = FileLock(work / f"shard-{shard[0] + 1}-of-{shard[1]}.lock")
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        note("  waiting for another process, which is playing this shard")
        held = lock.acquire()
    with held:
        yield


@contextmanager
def _recording_progress(work: Path) -> Iterator[None]:
    """Save the stage's progress to a file in `work` during the `with` block, for `keima status`.

    The file is written at most once a second, and also whenever a progress bar starts or ends.
    """
    file, written, depth = work / _PROGRESS, 0.0, -1

    def write(counters: tuple[Counter, ...]) -> None:
        nonlocal written, depth
        if len(counters) != depth or time.monotonic() - written >= 1:
            written, depth = time.monotonic(), len(counters)
            # The file only shows progress, so it needs no fsync and must not fail the stage.
            with suppress(OSError):
                draft = file.with_suffix(".new")
                draft.write_bytes(_COUNTERS.dump_json(list(counters)))
                draft.replace(file)

    write(())  # replaces any file that a killed stage left behind
    try:
        with observed_by(write):
            yield
    finally:
        file.unlink(missing_ok=True)


def _publish(job: Job, target: Path) -> None:
    flush(job.out)
    target.parent.mkdir(exist_ok=True)
    replaced = job.work / "replaced"
    remove(replaced)
    if target.exists():
        target.rename(replaced)
    job.out.rename(target)
    remove(replaced)
