"""The commands of `keima cluster` that act on existing runs: status, logs, retry, cancel and ui."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from keima.base.errors import KeimaError, printable
from keima.base.progress import note
from keima.frontends.cli.cluster_options import Context, Host, Namespace, RunName, Token, Wait
from keima.frontends.cli.tables import print_table

if TYPE_CHECKING:
    from keima.kubeflow.connection import Connection
    from keima.pipeline.cluster.kfp_api import KfpRun

_LISTED_RUNS = 30


def status(
    name: Annotated[
        str | None, typer.Argument(metavar="RUN", help="A run's name or id. Default: list them.")
    ] = None,
    wait: Wait = False,
    context: Context = None,
    namespace: Namespace = None,
    host: Host = None,
    token: Token = None,
) -> None:
    """List the latest runs and the schedules, or show the progress of one run."""
    from keima.kubeflow.connection import Connection
    from keima.kubeflow.following import summary

    if wait and not name:
        raise KeimaError("Name the run to wait for. `keima cluster status` lists them.")
    with Connection(context, namespace, host, token) as cluster:
        if not name:
            _print_runs(cluster)
        elif wait:
            wait_for(cluster, cluster.find_run(name))
        else:
            run = cluster.find_run(name)
            print(printable(f"{run.name}: {run.state}"))
            print(cluster.kfp.page(cluster.kfp_address, run.id))
            for line in filter(None, [run.fields.get("description"), *summary(cluster, run)]):
                print(printable(line))
        cluster.remember()


def logs(
    name: RunName,
    context: Context = None,
    namespace: Namespace = None,
    host: Host = None,
    token: Token = None,
) -> None:
    """Print what a run's tasks have logged, without KFP's own lines."""
    from keima.kubeflow.connection import Connection
    from keima.kubeflow.following import whole_log

    with Connection(context, namespace, host, token) as cluster:
        for line in whole_log(cluster, cluster.find_run(name)).splitlines():
            print(printable(line))


def retry(
    name: RunName,
    wait: Wait = False,
    context: Context = None,
    namespace: Namespace = None,
    host: Host = None,
    token: Token = None,
) -> None:
    """Start a failed or cancelled run again. It resumes from its checkpoints."""
    from keima.kubeflow.connection import Connection

    with Connection(context, namespace, host, token) as cluster:
        last = cluster.find_run(cluster.find_run(name).name)
        if not last.has_ended or last.state == "SUCCEEDED":
            raise KeimaError(f"{last.name} has not failed. Its state is {last.state}.")
        run = cluster.kfp.repeat(last, earlier_tries="")
        print(cluster.kfp.page(cluster.kfp_address, run.id), flush=True)
        if wait:
            wait_for(cluster, run)


def cancel(
    name: Annotated[str, typer.Argument(help="The name of a run, a sweep or a schedule.")],
    context: Context = None,
    namespace: Namespace = None,
    host: Host = None,
    token: Token = None,
) -> None:
    """Stop a run or a sweep, or end a schedule. Checkpoints and finished stages are kept."""
    from keima.kubeflow import submitting
    from keima.kubeflow.connection import Connection

    with Connection(context, namespace, host, token) as cluster:
        if schedules := submitting.active_schedules(cluster, name):
            for schedule in schedules:
                cluster.kfp.unschedule(schedule)
            print(printable(f"{name} will not fire again. A run that it has started goes on."))
            return
        if (run := cluster.find_run(name)).has_ended:
            raise KeimaError(f"{run.name} has already ended. Its state is {run.state}.")
        submitting.cancel(cluster, run)
        print(printable(f"Cancelled {run.name}. `keima cluster retry` would resume it."))


def ui(context: Context = None, namespace: Namespace = None) -> None:
    """Serve the pages of KFP and MLflow on this machine, at the addresses that `submit` prints."""
    from keima.kubeflow.connection import Connection
    from keima.kubeflow.kubectl import MLFLOW
    from keima.pipeline.cluster.kube import UnreachableError
    from keima.pipeline.cluster.submission import KFP_PORT, MLFLOW_PORT

    with Connection(context, namespace) as cluster:
        tunnels = {
            "KFP": cluster.tunnel("ml-pipeline-ui", 80, cluster.kfp_namespace(), KFP_PORT),
            "MLflow": cluster.tunnel(MLFLOW, 5000, local_port=MLFLOW_PORT),
        }
        for title, tunnel in tunnels.items():
            print(f"{title}: {tunnel.address()}", flush=True)
        note("Press Ctrl-C to stop.")
        while True:
            time.sleep(2)
            for tunnel in tunnels.values():
                with suppress(UnreachableError):
                    tunnel.address()


def wait_for(cluster: "Connection", run: "KfpRun") -> None:
    """Follow a run to its end, print its final state, and exit with status 1 unless it succeeds."""
    from keima.kubeflow.following import follow

    try:
        print(state := follow(cluster, run).state)
    except KeyboardInterrupt:
        note(f"The run goes on. `keima cluster status {run.name} --wait` attaches again.")
        raise
    raise typer.Exit(state != "SUCCEEDED")


def _print_runs(cluster: "Connection") -> None:
    from keima.kubeflow.submitting import active_schedules

    latest: dict[str, KfpRun] = {}
    for run in cluster.kfp.runs():
        latest.setdefault(run.name, run)
    rows = [(printable(n), run.state, run.fields["created_at"]) for n, run in latest.items()]
    print_table(("Run", "State", "Started"), (), rows[:_LISTED_RUNS], fit=False)
    for schedule in active_schedules(cluster):
        if cron := schedule["trigger"].get("cron_schedule", {}).get("cron"):
            print(printable(f"{schedule['display_name']} fires at '{cron.partition(' ')[2]}'."))
