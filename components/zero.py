"""The components of the Zero graph, whose stages form a chain. See `stages.py`."""

from kfp.dsl import HTML, Dataset, Metrics, Model, Output

from components import component


@component
def zero(ticket: str, stage: str, output: Output[Model], metrics: Output[Metrics]) -> None:
    """Train the two-headed network: on a block of generations, or on the archives."""
    from keima.cluster.tasks import stage_task

    stage_task(ticket, stage, output, metrics)


@component
def tournament(ticket: str, output: Output[Dataset], metrics: Output[Metrics]) -> None:
    """Gather the tournament's games, play any that no shard has, and rate the generations."""
    from keima.cluster.tasks import stage_task

    stage_task(ticket, "tournament", output, metrics)


@component
def report(ticket: str, output: Output[HTML], metrics: Output[Metrics]) -> None:
    """Write the report and the headline figures."""
    from keima.cluster.tasks import stage_task

    stage_task(ticket, "report", output, metrics)
