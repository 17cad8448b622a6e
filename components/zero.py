"""The components of the Zero graph, whose stages form a chain. See `stages.py`."""

from kfp.dsl import HTML, Dataset, Metrics, Model, Output

from components import component


@component
def zero(context: str, stage: str, output: Output[Model], metrics: Output[Metrics]) -> None:
    """Train the two-headed network: on a block of generations, or on the archives."""
    from keima.cluster.tasks import stage_task

    stage_task(context, stage, output, metrics)


@component
def tournament(context: str, output: Output[Dataset], metrics: Output[Metrics]) -> None:
    """Gather the tournament's games, play any that no shard has, and rate the generations."""
    from keima.cluster.tasks import stage_task

    stage_task(context, "tournament", output, metrics)


@component
def report(context: str, output: Output[HTML], metrics: Output[Metrics]) -> None:
    """Write the report and the headline figures."""
    from keima.cluster.tasks import stage_task

    stage_task(context, "report", output, metrics)
