"""A component for each stage. Each runs `keima stage`, the command that DVC runs.

A stage reads its inputs from the shared volume. Its input artifacts order the graph and record
its lineage.
"""

from kfp.dsl import HTML, Dataset, Input, Metrics, Model, Output

from components import component


@component
def ingest(context: str, output: Output[Dataset], metrics: Output[Metrics]) -> None:
    """Read the archives into a game store."""
    from keima.cluster.tasks import stage_task

    stage_task(context, "ingest", output, metrics)


@component
def sl_policy(
    context: str, ingest: Input[Dataset], output: Output[Model], metrics: Output[Metrics]
) -> None:
    """Train the policy network on the archives' moves."""
    from keima.cluster.tasks import stage_task

    stage_task(context, "sl-policy", output, metrics)


@component
def rollout_policy(
    context: str, ingest: Input[Dataset], output: Output[Model], metrics: Output[Metrics]
) -> None:
    """Train the rollout and tree policies."""
    from keima.cluster.tasks import stage_task

    stage_task(context, "rollout-policy", output, metrics)


@component
def rl_policy(
    context: str, sl_policy: Input[Model], output: Output[Model], metrics: Output[Metrics]
) -> None:
    """Improve the policy network by self-play."""
    from keima.cluster.tasks import stage_task

    stage_task(context, "rl-policy", output, metrics)


@component
def value_games(
    context: str,
    sl_policy: Input[Model],
    rl_policy: Input[Model],
    output: Output[Dataset],
    metrics: Output[Metrics],
) -> None:
    """Gather the value network's games, and play any that no shard has."""
    from keima.cluster.tasks import stage_task

    stage_task(context, "value-games", output, metrics)


@component
def value(
    context: str,
    ingest: Input[Dataset],
    sl_policy: Input[Model],
    value_games: Input[Dataset],
    output: Output[Model],
    metrics: Output[Metrics],
) -> None:
    """Train the value network."""
    from keima.cluster.tasks import stage_task

    stage_task(context, "value", output, metrics)


@component
def tournament(
    context: str,
    sl_policy: Input[Model],
    rollout_policy: Input[Model],
    rl_policy: Input[Model],
    value: Input[Model],
    output: Output[Dataset],
    metrics: Output[Metrics],
) -> None:
    """Gather the tournament's games, play any that no shard has, and rate the players."""
    from keima.cluster.tasks import stage_task

    stage_task(context, "tournament", output, metrics)


@component
def report(
    context: str,
    ingest: Input[Dataset],
    sl_policy: Input[Model],
    rollout_policy: Input[Model],
    rl_policy: Input[Model],
    value_games: Input[Dataset],
    value: Input[Model],
    tournament: Input[Dataset],
    output: Output[HTML],
    metrics: Output[Metrics],
) -> None:
    """Write the report and the headline figures."""
    from keima.cluster.tasks import stage_task

    stage_task(context, "report", output, metrics)
