"""The names of the tags that Keima sets on MLflow's runs and model versions."""

from keima.base.files import digest

PIPELINE = "keima.pipeline"
"""The tag that identifies the MLflow run of a whole pipeline (the parent of its stages' runs).

Its value is a hash of the pipeline's settings, games, code and starting models.
"""
TRAINED_IN = "keima.trained_in"
"""The tag that says which pipeline run trained a model. Its value is that run's `PIPELINE` tag."""
STAGE = "keima.stage"
RECIPE = "keima.recipe"
OUTPUT = "keima.output"
"""The tag whose value is a hash of a stage's output folder."""
WEIGHTS = "keima.weights"
"""The tag whose value is a hash of a model's weights.

The MLflow run of a whole pipeline has one for each stage that trains a model, with the stage's name
appended, as in `keima.weights.sl-policy`.
"""
BOARD = "keima.board"
START = "keima.start"
"""The tag that names the model that training started from, as the run's settings name it."""
CORES = "keima.cores"
"""The tag with the number of CPU cores that trained a model.

It is recorded because the number affects floating-point rounding, and so the exact weights.
"""
WARNING = "keima.warning"
DATA = "keima.data"
"""The tag whose value is a hash of the game archives that a run read."""
ARCHIVES = "keima.archives"
TEST_SET = "keima.test_set"
"""The tag whose value is a hash of the games in a run's test split."""
CODE = "keima.code"
VERSION = "keima.version"
REMOTE = "keima.remote"
"""The tag with the URL of the DVC remote to which a run's outputs were pushed."""
VOLUME = "keima.volume"
"""The tag with the path of a run's workspace on a cluster's volume, if the run has no remote."""
KFP_RUN = "keima.kfp.run"
"""The tag with the id of the latest run in Kubeflow Pipelines that worked on an MLflow run."""
KFP_PAGE = "keima.kfp.page"
IMAGE = "keima.image"
"""The tag with the digests of the container images in which a run's stages ran."""
OUTCOME = "keima.outcome"
"""The tag that says in one line how a run on a cluster ended, with the cause of any failure."""
NAME = "mlflow.runName"
UNTIL = "keima.until"
"""The tag with the last stage of a pipeline run that `keima run --until` stopped early."""
COMMIT = "mlflow.source.git.commit"
PARENT = "mlflow.parentRunId"

LINK = "keima.run."
"""The prefix of the tags that link the MLflow run of a whole pipeline to its stages' runs.

For example, the value of `keima.run.value` is the id of the MLflow run that made the output of the
`value` stage.
"""
METRIC = "keima.metric."
"""The prefix of the tags that hold a model version's metrics, as in `keima.metric.test.top1`."""
MOVE = "keima.champion."
"""The prefix of the numbered tags that hold the history of a registered model's `champion` alias.

Each tag records one time that the alias was moved to a version.
"""

ORIGIN = (TRAINED_IN, STAGE, RECIPE, OUTPUT, START, CORES, WARNING)
"""The tags that are copied to a model version from the MLflow run that trained it."""


def name_tag(name: str) -> str:
    """Return the tag that marks each MLflow run that has had this name in Kubeflow Pipelines."""
    return f"keima.name.{digest(name)}"
