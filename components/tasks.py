"""Lightweight KFP components: four fixed ones, one for each stage, and one for a sweep.

KFP ships only a function's own source, so each function imports what it uses. KFP also reads the
annotations, so do not add `from __future__ import annotations`.
"""

import runpy
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kfp import dsl

from keima.stages.table import Stage

IMAGE, GPU_IMAGE = "keima-cpu:latest", "keima-cuda:latest"

# Our images include KFP. The run's parameters override `base_image`.
_component: Callable[[Callable[..., Any]], Any] = dsl.component(
    base_image=IMAGE, install_kfp_package=False
)

_STAGE_SOURCE = """\
def {function}(context: str, output: Output[{type}], metrics: Output[Metrics]{parameters}):
    from keima.pipeline.cluster.tasks import stage_task
    stage_task(context, {name!r}, [{inputs}], output, metrics)
"""
_COMPARE_SOURCE = """\
def compare(arms: str, games: int, output: Output[HTML]{parameters}):
    from keima.pipeline.cluster.sweep import compare_task
    compare_task(arms, games, [{contexts}], output)
"""


def stage_component(stage: Stage, table: Mapping[str, Stage]) -> Any:
    """Return the component that runs a stage.

    The component has an input artifact for each stage whose output it reads.
    """
    inputs = {identifier(name): _artifact_type(table[name]) for name in stage.after}
    source = _STAGE_SOURCE.format(
        function=identifier(stage.name),
        name=stage.name,
        type=_artifact_type(stage),
        parameters="".join(f", {name}: Input[{kind}]" for name, kind in inputs.items()),
        inputs=", ".join(inputs),
    )
    return _generated(source, identifier(stage.name))


def compare_component(contexts: Sequence[str]) -> Any:
    """Return the component that compares the runs of a sweep.

    `contexts` has the names of the component's parameters that take the runs' contexts.
    """
    parameters = "".join(f", {name}: str" for name in contexts)
    source = _COMPARE_SOURCE.format(parameters=parameters, contexts=", ".join(contexts))
    return _generated(source, "compare")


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
    overrides: str,
    data: str,
    remote: str,
    tracking_uri: str,
    image: str,
    gpu_image: str,
) -> str:
    """Validate the run, fetch its games, and create its workspace on the volume."""
    from keima.base.errors import one_line_errors
    from keima.pipeline.cluster.plan import plan

    with one_line_errors():
        context = plan(recipe, overrides, data, remote, tracking_uri, image, gpu_image)
    return context.model_dump_json()


@_component
def prepare(context: str, stage: str) -> list:  # type: ignore[type-arg]
    """Build a stage's caches, and list its workers that have work left."""
    from keima.pipeline.cluster.tasks import prepare_task

    return prepare_task(context, stage)


@_component
def worker(item: str, stage: str) -> None:
    """Play a shard of a stage's games, or run the whole stage on this pod's GPUs."""
    from keima.pipeline.cluster.tasks import worker_task

    worker_task(item, stage)


@_component
def push(context: str) -> None:
    """Version the outputs with DVC, and push them for `keima pull`."""
    from keima.pipeline.cluster.results import push_task

    push_task(context)
