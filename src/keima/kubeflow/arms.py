"""The first task of a sweep on a cluster, which starts a KFP run for each arm and seed.

It runs as a process of its own, since KFP's compiler cannot be imported in a component's process.
"""

import json
import shlex
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from filelock import FileLock

from keima.base.errors import KeimaError
from keima.base.files import atomic_write, digest, path_digest
from keima.base.progress import note
from keima.kubeflow.pipelines.frame import compiled
from keima.kubeflow.pipelines.sweep import SweepPlan
from keima.kubeflow.pipelines.training import training_pipeline
from keima.pipeline.cluster.context import volume, volume_root
from keima.pipeline.cluster.credentials import use_tracking_server
from keima.pipeline.cluster.kfp_api import (
    OLDEST_BACKEND,
    Json,
    KfpApi,
    KfpRun,
    MissingRunError,
)
from keima.pipeline.cluster.kube import Kube, UnreachableError
from keima.pipeline.cluster.naming import KfpIdentity, submission_name
from keima.pipeline.cluster.plan import fetch_games, model_digests, with_overrides
from keima.pipeline.cluster.retries import patiently
from keima.pipeline.cluster.run_log import marked_task
from keima.pipeline.cluster.stopping import arm_description
from keima.pipeline.cluster.submission import Parameters, Submission
from keima.pipeline.cluster.sweep import SweepRecord, SweepRun, first_try
from keima.pipeline.tracking.sweeps import open_sweep
from keima.pipeline.workspace import dvc
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.models import with_models_of_runs, with_versions
from keima.pipeline.workspace.runner import method_of
from keima.stages.recipe import Recipe, flatten, resolve_recipe, yaml_value
from keima.stages.table import reads_games, stage_table

_POLL_SECONDS = 5


def arms_task(recipe_json: str, plan_json: str, parameters: Parameters) -> None:
    """Start a sweep's runs, and wait for their end. A later try goes on with the same runs."""
    plan, home = SweepPlan.model_validate_json(plan_json), first_try(parameters.earlier_tries)
    recipe = resolve_recipe(json.loads(recipe_json), shlex.split(parameters.overrides))
    use_tracking_server(parameters.tracking_uri)
    identity, record = KfpIdentity.of_this_task(parameters.kfp_address), SweepRecord.load(home)
    planned = [
        replace(r, recipe=with_versions(r.recipe, record.versions)) for r in plan.runs(recipe)
    ]
    if not record.runs:
        record.data, games = _fixed_games(parameters) if reads_games(recipe) else ("", "")
        for run in planned:
            models = model_digests(with_models_of_runs(volume_root(), run.recipe))
            name = submission_name(run.recipe, parameters, digest([games, models]), recipe)
            record.runs.append(SweepRun(arm=run.arm, name=name))
        record.name = identity.name or identity.run_id
        record.save(home)
    open_sweep(Submission(home).folder, digest(record.name), record.name, identity.tags())
    api = KfpApi.in_pod(Kube.in_pod())
    shared = replace(parameters, overrides="", data=record.data)
    starter = _Starter(api, patiently(lambda: api.run(identity.run_id)), shared)
    schedule = _Schedule(record, [run.recipe for run in planned], plan.parallel)
    while not schedule.has_ended():
        try:
            schedule.advance(api, starter)
        except UnreachableError as error:
            note(f"  {error} The sweep waits for it.")
        record.save(home)
        time.sleep(_POLL_SECONDS)


def _fixed_games(parameters: Parameters) -> tuple[str, str]:
    """Return a `data` parameter that a later upload cannot change, and the digest of its games."""
    folder = fetch_games(parameters.data, parameters.remote)
    games = path_digest(folder)
    if not parameters.data or dvc.is_pin(parameters.data):
        return parameters.data, games
    with FileLock(f"{(copy := volume() / 'games' / games)}.lock"):
        if not copy.exists():
            with atomic_write(copy) as draft:
                shutil.copytree(folder, draft)
    return str(copy.relative_to(volume_root())), games


def shared_stages(recipes: Sequence[Recipe]) -> list[list[tuple[int, str]]]:
    """Return what each run must wait for, so that no two runs work on the same stage at once.

    Each item is the index of an earlier run, and the name of a stage of it whose work folder the
    later run shares.
    """
    sources, latest, waits = Sources(), dict[str, tuple[int, str]](), []
    for number, recipe in enumerate(recipes):
        outputs: dict[str, str] = {}
        own: list[tuple[int, str]] = []
        for stage in stage_table(recipe)[:-1]:  # no two runs have the same report
            inputs = [stage.work_name, stage.folders, [outputs[name] for name in stage.after]]
            outputs[stage.name] = digest([inputs, recipe.results(sources.settings(stage))])
            key = digest([inputs, method_of(recipe, stage, sources)[0]])
            # A stage that is exactly the same is done once the first run has done it.
            own += filter(None, [latest.get(outputs[stage.name]) or latest.get(key)])
            if outputs[stage.name] not in latest:
                latest[outputs[stage.name]] = latest[key] = number, stage.name
        waits.append(own)
    return waits


class _Starter:
    """The starter of a sweep's runs, which uploads one graph for all those that can share it."""

    def __init__(self, api: KfpApi, sweep: KfpRun, parameters: Parameters) -> None:
        self._api, self._sweep, self._parameters = api, sweep, parameters
        self._graphs: list[tuple[Recipe, Json]] = []

    def start(self, run: SweepRun, recipe: Recipe) -> KfpRun:
        """Start a run, unless KFP has one of its name that is still going or can be reused."""
        for earlier in self._api.runs(run.name)[:1]:
            if earlier.is_going or (self._parameters.reuse and _has_outputs(earlier.id)):
                return earlier
        version, overrides = self._graph(recipe)
        given = {"overrides": overrides, "reuse": self._parameters.reuse}
        given["tracking_uri"] = self._parameters.tracking_uri
        experiment = self._sweep.fields["experiment_id"]
        description = arm_description(self._sweep.name, f"{run.arm}, seed {recipe.seed}.")
        return self._api.start(run.name, experiment, version, given, description)

    def _graph(self, recipe: Recipe) -> tuple[Json, str]:
        """Return a pipeline version, and the `overrides` with which it runs the recipe."""
        for base, version in self._graphs:
            if (overrides := _overrides(base, recipe)) is not None:
                return version, overrides
        pipeline = training_pipeline(recipe, self._parameters, self._api.version or OLDEST_BACKEND)
        version = self._api.upload(pipeline.name, recipe.name, compiled(pipeline))
        self._graphs.append((recipe, version))
        return version, ""


@dataclass
class _Schedule:
    """The order in which a sweep's runs start, and which of them have ended."""

    record: SweepRecord
    recipes: Sequence[Recipe]
    parallel: int

    def __post_init__(self) -> None:
        self._waits, self._ended = shared_stages(self.recipes), set[int]()

    def has_ended(self) -> bool:
        return len(self._ended) == len(self.recipes)

    def advance(self, api: KfpApi, starter: _Starter) -> None:
        """Note the runs that have ended, and start those that can start now."""
        runs, total = self.record.runs, len(self.recipes)
        for number, run in enumerate(runs):
            if run.kfp_id and number not in self._ended and _has_ended(api, run):
                self._ended.add(number)
                verb = "finished" if Submission(run.kfp_id).result() else "failed"
                note(f"  {run.name} {verb}. {len(self._ended)} of {total} runs have ended.")
        for number, run in enumerate(runs):
            going = sum(bool(each.kfp_id) for each in runs) - len(self._ended)
            if not run.kfp_id and going < self.parallel and self._is_ready(number):
                run.kfp_id = starter.start(run, self.recipes[number]).id
                seed = self.recipes[number].seed
                note(f"  Run {number + 1} of {total} ({run.arm}, seed {seed}) is {run.name}.")

    def _is_ready(self, number: int) -> bool:
        return all(
            earlier in self._ended or _has_outputs(self.record.runs[earlier].kfp_id, stage)
            for earlier, stage in self._waits[number]
        )


def _has_ended(api: KfpApi, run: SweepRun) -> bool:
    """Return whether a run has ended for good. If it has been resumed, `run` takes the new id."""
    try:
        own = api.run(run.kfp_id)
    except MissingRunError:
        return True
    if own.has_ended and (successor := api.successor(own)):
        run.kfp_id = successor.id
        return False
    return own.has_ended


def _has_outputs(kfp_id: str, stage: str = "") -> bool:
    """Return whether a run has made a stage's output, or with no stage, whether it has finished."""
    if not (kfp_id and (submission := Submission(kfp_id)).has_context()):
        return False
    has_output = (submission.context().workspace / "out" / (stage or "report")).is_dir()
    return has_output and bool(stage or submission.result())


def _overrides(base: Recipe, recipe: Recipe) -> str | None:
    """Return the `overrides` with which the graph of `base` runs `recipe`, or None if it cannot."""
    old, new = (flatten(each.model_dump(mode="json")) for each in (base, recipe))
    changes = shlex.join(f"{k}={yaml_value(v)}" for k, v in new.items() if old.get(k) != v)
    try:
        return changes if with_overrides(base, changes) == recipe else None
    except KeimaError:
        return None


if __name__ == "__main__":
    with marked_task("arms"):
        arms_task(sys.argv[1], sys.argv[2], Parameters(**json.loads(sys.argv[3])))
