"""The tasks round the stages."""

from components import component


@component
def plan(
    recipe: str,
    overrides: str,
    data: str,
    remote: str,
    tracking_uri: str,
    image: str,
    gpu_image: str,
) -> str:
    """Check the run, fetch its games, and make its workspace on the volume."""
    from keima.base.errors import one_line_errors
    from keima.cluster.plan import plan

    with one_line_errors():
        return plan(
            recipe, overrides, data, remote, tracking_uri, image, gpu_image
        ).model_dump_json()


@component
def prepare(context: str, stage: str) -> list:  # type: ignore[type-arg]
    """Build a stage's caches, and list its workers that have work left."""
    from keima.cluster.tasks import prepare_task

    return prepare_task(context, stage)


@component
def worker(item: str, stage: str) -> None:
    """Play a shard of a stage's games, or run the whole stage on this pod's GPUs."""
    from keima.cluster.tasks import worker_task

    worker_task(item, stage)


@component
def push(context: str) -> None:
    """Version the outputs with DVC, and push them for `keima pull`."""
    from keima.base.errors import one_line_errors
    from keima.cluster.context import RunContext
    from keima.cluster.results import push_workspace

    with one_line_errors():
        push_workspace(RunContext.from_json(context))
