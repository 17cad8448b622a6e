"""Runs one stage in a workspace: finds its work folder, tracks it, and publishes its output."""

import importlib
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from keima.base.errors import KeimaError
from keima.base.files import digest, path_digest, remove, write_json
from keima.base.progress import is_main_process, note
from keima.base.settings import Settings
from keima.stages.code import Sources
from keima.stages.job import Job, Metrics
from keima.stages.recipe import Recipe
from keima.stages.table import DATA, OUT, WORK, Stage, find_stage, stage_table
from keima.stages.torchrun import check_batch


def run_stage(root: Path, recipe: Recipe, name: str, shard: tuple[int, int] | None = None) -> None:
    """A shard, or a rank other than the first, only adds to the work folder."""
    stage, sources = find_stage(recipe, name), Sources()
    if shard and not stage.shards:
        raise KeimaError(f"{name} cannot be sharded. Leave out --shard.")
    ranks = int(os.environ.get("WORLD_SIZE", "1"))
    if ranks > 1 and not stage.trains:
        raise KeimaError(f"{name} trains nothing. Run it without torchrun.")
    check_batch(recipe, stage, ranks)
    job = _prepare(root, recipe, stage, sources.listing(stage), shard)
    if shard or not is_main_process():
        _call(stage, job)
        return

    from keima.stages.tracking import PipelineRun  # MLflow takes seconds to import

    note(name, style="bold")
    started = time.monotonic()
    code = sources.digest(stage_table(recipe))
    data = path_digest(root / DATA) if (root / DATA).exists() else ""
    pipeline = PipelineRun(recipe, root, data, code)
    with _alone(job.work, name), pipeline.stage(stage, job.work) as run:
        remove(job.out)
        job.out.mkdir()
        metrics = _call(stage, replace(job, log=run.log))
        assert metrics is not None
        write_json(job.out / "metrics.json", metrics)
        run.finish(metrics, job.out)
        if stage.name == "report":
            pipeline.finish(metrics, job.out, job.digests)
        _publish(job, root / stage.output)
    note(f"  done in {timedelta(seconds=round(time.monotonic() - started))}")


def find_inputs(root: Path, stage: Stage) -> dict[str, Path]:
    inputs = {name: root / folder for name, folder in stage.inputs.items()}
    for name, folder in inputs.items():
        if not folder.is_dir():
            remedy = f"Run {name} first." if name in stage.after else "Check the path."
            raise KeimaError(f"{stage.name} reads {folder}, which is no folder. {remedy}")
    return inputs


def _prepare(
    root: Path, recipe: Recipe, stage: Stage, listing: str, shard: tuple[int, int] | None
) -> Job:
    inputs = find_inputs(root, stage)
    digests = {name: path_digest(folder) for name, folder in inputs.items()}
    work = root / WORK / f"{stage.name}-{_fingerprint(recipe, stage, digests, listing)}"
    work.mkdir(parents=True, exist_ok=True)
    return Job(recipe, inputs, digests, work, work / OUT, shard=shard)


def _fingerprint(recipe: Recipe, stage: Stage, digests: Mapping[str, str], listing: str) -> str:
    settings: dict[str, Any] = {}
    for key in stage.settings:
        value = getattr(recipe, key)
        settings[key] = value.identity() if isinstance(value, Settings) else value
    return digest([settings, digests, listing])


def _call(stage: Stage, job: Job) -> Metrics | None:
    metrics: Metrics | None = importlib.import_module(stage.module).run(job)
    return metrics


@contextmanager
def _alone(work: Path, name: str) -> Iterator[None]:
    lock = FileLock(work / "lock")
    try:
        lock.acquire(timeout=5)
    except Timeout:
        raise KeimaError(f"{name} is already running in this workspace. Wait for it.") from None
    try:
        yield
    finally:
        lock.release()


def _publish(job: Job, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    replaced = job.work / "replaced"
    remove(replaced)
    if target.exists():
        target.rename(replaced)
    job.out.rename(target)
    remove(replaced)
