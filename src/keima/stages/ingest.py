"""The ingest stage, which reads archives of game records and stores the games for training."""

from keima.base.progress import note
from keima.data.archives import describe_skipped
from keima.data.ingest import ingest
from keima.stages.job import Job, Metrics


def run(job: Job) -> Metrics:
    workers = job.recipe.resources.core_count()
    metrics = ingest([job.inputs["data"]], job.out, job.recipe.ingest, workers)
    if "skipped" in metrics:
        note(f"  {describe_skipped(metrics['skipped'])}")
    return metrics
