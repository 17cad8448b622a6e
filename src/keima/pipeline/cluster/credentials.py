"""Reading the Kubernetes secrets in a task's pod: the logins for S3 and MLflow, and a webhook.

The secrets are mounted as files. As environment variables they would also reach the launcher of
Kubeflow Pipelines, which runs in the same container and needs its own logins for its object store
and its MLflow plugin.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SECRETS_MOUNT = "/var/run/keima"
S3_SECRET, MLFLOW_SECRET, WEBHOOK_SECRET = "keima-s3", "keima-mlflow", "keima-webhook"

_PLUGIN_VARIABLES = (
    *("MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID", "MLFLOW_WORKSPACE", "MLFLOW_TRACKING_AUTH"),
    *("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"),
)
"""The environment variables that the MLflow plugin of Kubeflow Pipelines may set.

They are valid only for the plugin's own MLflow server.
"""


def use_tracking_server(uri: str) -> None:
    """Set the MLflow server and its login for this process and its children."""
    if uri:
        if "MLFLOW_RUN_ID" in os.environ and uri != os.environ.get("MLFLOW_TRACKING_URI"):
            for name in _PLUGIN_VARIABLES:
                os.environ.pop(name, None)
        os.environ["MLFLOW_TRACKING_URI"] = uri
    os.environ.update(_read_secret(MLFLOW_SECRET, "MLFLOW_"))


@contextmanager
def s3_credentials() -> Iterator[None]:
    """Use Keima's S3 login for the `with` block, in place of the pod's own AWS_ variables.

    The login is read from the Kubernetes secret `keima-s3`. If there is none, nothing changes.
    """
    ours = _read_secret(S3_SECRET, "AWS_")
    theirs = {n: os.environ.pop(n) for n in list(os.environ) if ours and n.startswith("AWS_")}
    metadata_switch = {n: v for n, v in theirs.items() if n == "AWS_EC2_METADATA_DISABLED"}
    os.environ.update(metadata_switch | ours)
    try:
        yield
    finally:
        for name in ours:
            del os.environ[name]
        os.environ.update(theirs)


def webhook_address() -> str:
    """Return the URL to which a run posts its result, or "" if there is none."""
    return _read_secret(WEBHOOK_SECRET, "url").get("url", "")


def _read_secret(name: str, prefix: str) -> dict[str, str]:
    folder = Path(os.environ.get("KEIMA_SECRETS", SECRETS_MOUNT)) / name
    return {
        file.name: file.read_text(encoding="utf-8").strip() for file in folder.glob(f"{prefix}*")
    }
