"""ingest: archives to the game store."""

from keima.data.ingest import ingest
from keima.stages.job import Job, Metrics


def run(job: Job) -> Metrics:
    workers = job.recipe.resources.core_count()
    return ingest([job.inputs["data"]], job.out, job.recipe.ingest, workers)
