"""What each stage asks of a cluster. These are resource settings, and DVC ignores them."""

from pydantic import NonNegativeInt, PositiveInt

from keima.base.settings import Settings


class Pod(Settings):
    cpus: PositiveInt = 2
    """For each pod."""
    memory_gb: PositiveInt = 4
    """For each pod."""
    gpus: NonNegativeInt = 0
    """For each pod."""


class TrainerPods(Pod):
    nodes: PositiveInt = 1
    """Pods that train together, a rank for each GPU. More than one needs Kubeflow Trainer."""


class ShardPods(Pod):
    shards: PositiveInt = 1
    """Pods that each play a share of the games."""


class Cluster(Settings):
    retries: NonNegativeInt = 3
    """Of a failed task. A retry resumes from the last checkpoint."""
    ingest: Pod = Pod()
    sl_policy: TrainerPods = TrainerPods()
    rollout_policy: Pod = Pod()
    rl_policy: TrainerPods = TrainerPods()
    value_games: ShardPods = ShardPods()
    value: TrainerPods = TrainerPods()
    zero_start: TrainerPods = TrainerPods()
    zero: TrainerPods = TrainerPods()
    tournament: ShardPods = ShardPods()
    report: Pod = Pod()

    def pod(self, stage: str) -> Pod:
        """`stage` is a stage's kind."""
        pod: Pod = getattr(self, stage.replace("-", "_"))
        return pod

    def nodes(self, stage: str) -> int:
        return pod.nodes if isinstance(pod := self.pod(stage), TrainerPods) else 1

    def shards(self, stage: str) -> int:
        return pod.shards if isinstance(pod := self.pod(stage), ShardPods) else 1
