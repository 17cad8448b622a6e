"""Lightweight KFP components: some fixed ones, and those that are generated for each stage.

KFP ships only a function's own source, so each function imports what it uses. KFP also reads the
annotations, so do not add `from __future__ import annotations`.
"""

import runpy
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

from kfp import dsl
from kfp.dsl import HTML, Markdown, Output

from keima.pipeline.cluster.submission import IMAGE
from keima.stages.table import Stage

# Our images include KFP. The run's parameters override `base_image`.
_component: Callable[[Callable[..., Any]], Any] = dsl.component(
    base_image=IMAGE, install_kfp_package=False
)

_STAGE_SOURCE = """\
def {function}(output: Output[{type}], metrics: Output[Metrics]{parameters}):
    from keima.pipeline.cluster.run_log import marked_task
    from keima.pipeline.cluster.tasks import stage_task
    with marked_task({kind!r}):
        stage_task({kind!r}, [{inputs}], output, metrics)
"""
_PREPARATION_SOURCE = """\
def {function}() -> list:
    from keima.pipeline.cluster.run_log import marked_task
    from keima.pipeline.cluster.tasks import prepare_task
    with marked_task("{kind} preparation"):
        return prepare_task({kind!r})
"""


def stage_component(stage: Stage, read: Sequence[Stage]) -> Any:
    """Return the component that runs a stage, with an input artifact for each stage in `read`."""
    inputs = {identifier(each.kind): _artifact_type(each) for each in read}
    source = _STAGE_SOURCE.format(
        function=identifier(stage.kind),
        kind=stage.kind,
        type=_artifact_type(stage),
        parameters="".join(f", {name}: Input[{kind}]" for name, kind in inputs.items()),
        inputs=", ".join(inputs),
    )
    return _generated(source, identifier(stage.kind))


def preparation(kind: str) -> Any:
    """Return the component that builds a stage's caches, and lists its workers with work left.

    It is generated so that the task is named after the stage. A display name would not do, since
    KFP 2.5 cannot find the outputs of a task that has one.
    """
    function = f"prepare_{identifier(kind)}"
    return _generated(_PREPARATION_SOURCE.format(function=function, kind=kind), function)


def _generated(source: str, function: str) -> Any:
    """Return the component for a function in generated source code.

    The code is written to a file, since KFP derives a component's interface from a source file.
    """
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
        print(source, file=file, flush=True)
        return _component(runpy.run_path(file.name, vars(dsl))[function])


def identifier(stage: str) -> str:
    """Return a stage's name as a Python identifier. KFP turns it back into the task's name."""
    return stage.replace("-", "_")


def _artifact_type(stage: Stage) -> str:
    if stage.name == "report":
        return "HTML"
    return "Model" if stage.training else "Dataset"


@_component
def plan(
    recipe: str,
    is_retraining: bool,
    overrides: str,
    data: str,
    remote: str,
    tracking_uri: str,
    image: str,
    gpu_image: str,
    kfp_address: str,
    reuse: bool,
    earlier_tries: str,
    mlflow_run: Output[Markdown],
) -> str:
    """Validate the run, fetch its games, create its workspace, and say if there is work left."""
    from pathlib import Path

    from keima.pipeline.cluster.plan import plan_task
    from keima.pipeline.cluster.run_log import marked_task
    from keima.pipeline.cluster.submission import Parameters

    addresses = (data, remote, tracking_uri, image, gpu_image, kfp_address)
    given = Parameters(overrides, *addresses, reuse, earlier_tries)
    with marked_task("plan"):
        has_work = plan_task(recipe, given, is_retraining, Path(mlflow_run.path))
    return "work" if has_work else "done"


@_component
def worker(number: str, stage: str) -> None:
    """Play a shard of a stage's games, or run the whole stage on this pod's GPUs."""
    from keima.pipeline.cluster.run_log import marked_task
    from keima.pipeline.cluster.tasks import worker_task

    with marked_task(f"{stage} worker {number}"):
        worker_task(number, stage)


@_component
def push() -> None:
    """Version the outputs with DVC, and store them for `keima pull`."""
    from keima.pipeline.cluster.results import push_task
    from keima.pipeline.cluster.run_log import marked_task

    with marked_task("push"):
        push_task()


@_component
def arms(
    recipe: str,
    sweep: str,
    overrides: str,
    data: str,
    remote: str,
    tracking_uri: str,
    image: str,
    gpu_image: str,
    kfp_address: str,
    reuse: bool,
    earlier_tries: str,
) -> None:
    """Start a run for each arm and seed of a sweep, and wait until they have all ended."""
    import json
    import os
    import subprocess
    import sys

    from keima.pipeline.cluster.submission import Parameters

    addresses = (data, remote, tracking_uri, image, gpu_image, kfp_address)
    given = json.dumps(vars(Parameters(overrides, *addresses, reuse, earlier_tries)))
    os.environ.pop("_KFP_RUNTIME", None)  # it hides the compiler
    if status := subprocess.call(
        [sys.executable, "-m", "keima.kubeflow.arms", recipe, sweep, given]
    ):
        sys.exit(status)


@_component
def compare(earlier_tries: str, games: int, output: Output[HTML]) -> None:
    """Rate the runs of a sweep in one tournament."""
    from pathlib import Path

    from keima.pipeline.cluster.run_log import marked_task
    from keima.pipeline.cluster.sweep import compare_task

    with marked_task("compare"):
        compare_task(earlier_tries, games, Path(output.path))


@_component
def close(tracking_uri: str, earlier_tries: str, retries: int) -> None:
    """Resume the run if it has lost a pod. Otherwise close it in MLflow, and post its result."""
    from keima.pipeline.cluster.ending import EXIT_TASK, exit_task
    from keima.pipeline.cluster.run_log import marked_task

    with marked_task(EXIT_TASK):
        exit_task(tracking_uri, earlier_tries, retries)
