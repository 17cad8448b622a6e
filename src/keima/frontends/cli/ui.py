"""The command `keima ui`."""

import errno
import glob
import os
import socket
import sys
from typing import Annotated

import typer

from keima.base.errors import KeimaError


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Start the MLflow UI, which shows the runs of all your workspaces."""
    from keima.models.registry.store import tracking_uri

    uri = tracking_uri()
    if uri.startswith(("http://", "https://")):
        print("Runs go to the server that MLFLOW_TRACKING_URI names. Open that address.")
        return

    check_free(host, port)

    from keima.models.registry.connection import open_experiment

    _, experiment = open_experiment()
    page = f"experiments/{experiment}/runs?workflowType=machine_learning"  # not the GenAI mode
    names = [f"[{name}]" if ":" in name else name for name in _names(host)]
    print(f"Runs: http://{names[0]}:{port}/#/{page}", flush=True)
    # MLflow refuses a request for any other host, and one from a page at any other address. The
    # port of a host is left open, since a tunnel may change it.
    allowed = {
        "MLFLOW_SERVER_ALLOWED_HOSTS": ",".join(f"{glob.escape(name)}:*" for name in names),
        "MLFLOW_SERVER_CORS_ALLOWED_ORIGINS": ",".join(f"http://{name}:{port}" for name in names),
    }
    # The job runner and extra workers cost 40 seconds and 2 GB, and nothing here uses them.
    # The store's URI is passed in the environment, since it may contain a password.
    environment = (
        allowed
        | dict(os.environ)
        | {
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_BACKEND_STORE_URI": uri,
        }
    )
    options = ["--host", host, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    options += ["--uvicorn-opts", "--no-access-log"]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "ui", *options], environment)


def _names(host: str) -> list[str]:
    """Return the names and addresses by which a browser can reach a server listening on `host`."""
    own = [socket.gethostname(), "localhost", "127.0.0.1", "::1"]
    if host not in ("0.0.0.0", "::"):
        return [host, *own]

    import psutil

    interfaces = psutil.net_if_addrs().values()
    families = (socket.AF_INET, socket.AF_INET6)
    return own + [a.address for each in interfaces for a in each if a.family in families]


def check_free(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise KeimaError(f"The port {port} is in use. Name another with --port.") from None
        raise KeimaError(f"Cannot listen on {host}:{port}. Check --host and --port.") from None
