"""Runs one stage in a workspace: finds its work folder, tracks it, and publishes its output."""

import importlib
import os
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from keima.base.errors import KeimaError
from keima.base.files import digest, exclusive, flush, path_digest, remove, write_json
from keima.base.progress import is_main_process, note
from keima.base.settings import Settings
from keima.config.recipe import Recipe
from keima.stages.job import Job, Metrics
from keima.stages.table import DATA, OUT, WORK, Stage, find_stage, stage_table
from keima.tracking.runs import PipelineRun
from keima.workspace.code import Sources
from keima.workspace.progress_file import ProgressFile
from keima.workspace.scaffold import read_recipe
from keima.workspace.torchrun import check_batch

WORK_LOCK = "lock"


def run_stage(
    root: Path,
    recipe: Recipe,
    name: str,
    shard: tuple[int, int] | None = None,
    digests: Mapping[str, str] | None = None,
) -> None:
    """A shard, or a rank other than the first, only adds to the work folder.

    With the `digests` of its inputs and of `data`, it hashes none of them itself.
    """
    stage, sources = find_stage(recipe, name), Sources()
    if shard and not stage.shards:
        raise KeimaError(f"{name} cannot be sharded. Leave out --shard.")
    ranks = int(os.environ.get("WORLD_SIZE", "1"))
    if ranks > 1 and not stage.training:
        raise KeimaError(f"{name} trains nothing. Run it without torchrun.")
    check_batch(recipe, stage, ranks)
    job = replace(make_job(root, recipe, stage, sources, digests), shard=shard)
    if shard or not is_main_process():
        _call(stage, job)
        return

    from keima.tracking.client import deliver  # MLflow takes seconds to import

    note(name, style="bold")
    started, settings = time.monotonic(), _written_settings(root, stage)
    code = sources.digest(stage_table(recipe))
    if digests is not None:
        data = digests[DATA]
    else:
        data = path_digest(root / DATA) if (root / DATA).exists() else ""
    pipeline = PipelineRun(recipe, root, data, code)
    importlib.import_module(stage.module)  # before there is a second thread that imports
    busy = f"{name} is already running in this workspace. Wait for it."
    with (
        exclusive(job.work / WORK_LOCK, busy, seconds=30),
        pipeline.outbox.background_flush(deliver),
        pipeline.stage(stage, job.work) as run,
        ProgressFile(job.work).recording(),
    ):
        remove(job.out)
        job.out.mkdir()
        metrics = _call(stage, replace(job, log=run.log))
        assert metrics is not None
        write_json(job.out / "metrics.json", metrics)
        # DVC records the settings and inputs as they are when a stage ends.
        has_new_inputs = digests is None and job.digests != _digests(job.inputs)
        if has_new_inputs or settings != _written_settings(root, stage):
            raise KeimaError(f"The settings or inputs of {name} changed as it ran. Run it again.")
        run.finish(metrics, job.out)
        if stage.name == "report":
            pipeline.finish(metrics, job.out, job.digests)
        _publish(job, root / stage.output)
    note(f"  done in {timedelta(seconds=round(time.monotonic() - started))}")


def make_job(
    root: Path, recipe: Recipe, stage: Stage, sources: Sources, digests: Mapping[str, str] | None
) -> Job:
    work, own = find_work(root, recipe, stage, sources.listing(stage), digests)
    work.mkdir(parents=True, exist_ok=True)
    inputs = find_inputs(root, stage)
    return Job(recipe, inputs, own, work, work / OUT, generations=stage.generations)


def build_caches(stage: Stage, job: Job) -> None:
    """A stage builds them itself if they are missing, but then its GPUs wait."""
    if prepare := getattr(importlib.import_module(stage.module), "prepare", None):
        prepare(job)


def find_inputs(root: Path, stage: Stage) -> dict[str, Path]:
    inputs = {name: root / folder for name, folder in stage.inputs.items()}
    for name, folder in inputs.items():
        if not folder.is_dir():
            remedy = f"Run {name} first." if name in stage.after else "Check the path."
            raise KeimaError(f"{stage.name} reads {folder}, which is no folder. {remedy}")
    return inputs


def find_work(
    root: Path, recipe: Recipe, stage: Stage, listing: str, known: Mapping[str, str] | None = None
) -> tuple[Path, dict[str, str]]:
    """The folder that is named by a stage's fingerprint, and the digests of its inputs."""
    inputs = find_inputs(root, stage)
    digests = _digests(inputs) if known is None else {name: known[name] for name in inputs}
    settings: dict[str, Any] = {}
    for key in stage.settings:
        value = recipe.section(key)
        settings[key] = value.identity() if isinstance(value, Settings) else value
    return root / WORK / f"{stage.work_name}-{digest([settings, digests, listing])}", digests


def _digests(inputs: Mapping[str, Path]) -> dict[str, str]:
    return {name: path_digest(folder) for name, folder in inputs.items()}


def _written_settings(root: Path, stage: Stage) -> dict[str, Any]:
    return read_recipe(root).results(stage.settings)


def _call(stage: Stage, job: Job) -> Metrics | None:
    metrics: Metrics | None = importlib.import_module(stage.module).run(job)
    return metrics


def _publish(job: Job, target: Path) -> None:
    flush(job.out)
    target.parent.mkdir(exist_ok=True)
    replaced = job.work / "replaced"
    remove(replaced)
    if target.exists():
        target.rename(replaced)
    job.out.rename(target)
    remove(replaced)
