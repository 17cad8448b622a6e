"""What MLflow has been told."""

from mlflow import MlflowClient

from keima.models.registry.store import tracking_uri


def client():
    return MlflowClient(tracking_uri(), tracking_uri())


def runs(**tags):
    """Oldest first. A tag is named without its `keima.`."""
    experiments = [experiment.experiment_id for experiment in client().search_experiments()]
    found = client().search_runs(experiments, order_by=["start_time ASC"])
    return [
        run
        for run in found
        if all(run.data.tags.get(f"keima.{key}") == value for key, value in tags.items())
    ]


def curve(run, name):
    return [
        (point.step, point.value) for point in client().get_metric_history(run.info.run_id, name)
    ]
