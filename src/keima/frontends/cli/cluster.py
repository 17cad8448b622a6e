"""The command `keima cluster`, and its commands that prepare a cluster and start runs on it."""

import shlex
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keima.base.errors import KeimaError, printable
from keima.base.process import turn_off_telemetry
from keima.base.progress import note, warn
from keima.frontends.cli import cluster_runs
from keima.frontends.cli.cluster_options import (
    PARALLEL,
    CheckFirst,
    Context,
    Data,
    Experiment,
    GpuImage,
    Host,
    Image,
    Namespace,
    Parallel,
    RecipeName,
    Remote,
    Token,
    TrackingUri,
    Wait,
    read_parameters,
    read_sweep,
)
from keima.frontends.cli.experiments import Seeds, SweepGames, Vary
from keima.frontends.cli.pipeline import Overrides
from keima.frontends.cli.tables import print_standings, report_checks

if TYPE_CHECKING:
    from keima.kubeflow.connection import Connection
    from keima.pipeline.cluster.submission import Parameters
    from keima.stages.recipe import Recipe

app = typer.Typer(
    help="Run the pipeline on Kubernetes, with Kubeflow Pipelines (KFP).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def require_kubeflow() -> None:
    turn_off_telemetry()
    if not (find_spec("kfp") and find_spec("kubernetes")):
        raise KeimaError("This needs Keima's extra `kubeflow`. Run `make install` in a checkout.")


@app.command()
def setup(
    image: Annotated[
        str | None, typer.Option(help="The image for pods without a GPU. Default: keima-cpu:local.")
    ] = None,
    storage_class: Annotated[
        str | None, typer.Option(help="The volume's storage class, which must have ReadWriteMany.")
    ] = None,
    size: Annotated[str | None, typer.Option(help="The volume's size. Default: 200Gi.")] = None,
    bucket: Annotated[
        str | None, typer.Option(help="An S3 bucket for MLflow's artifacts. Default: the volume.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help="A recipe whose `cluster` settings place MLflow's pods.")
    ] = None,
    only_print: Annotated[
        bool, typer.Option("--print", help="Print the manifests, and change nothing.")
    ] = False,
    context: Context = None,
    namespace: Namespace = None,
) -> None:
    """Install Keima's account, volume and MLflow server. Running it again loses nothing."""
    from keima.kubeflow.connection import Connection
    from keima.kubeflow.setup import POSTGRES, Choices, install, manifests
    from keima.pipeline.cluster.kube import NoContextError
    from keima.stages.recipe import load_recipe

    pods = load_recipe(recipe).cluster if recipe else None
    choices, cluster = (
        Choices(image, storage_class, size, bucket, pods),
        Connection(context, namespace),
    )
    if not only_print:
        install(cluster.kubectl, cluster.kube, choices)
        cluster.remember()
        print("The cluster is ready. `keima cluster submit --wait` runs the recipe `quick` on it.")
        return
    try:
        kube = cluster.kube
    except NoContextError:
        if context:
            raise
        kube = None
    print(manifests(cluster.kubectl, kube, choices), end="")
    note(f"They also need a secret `{POSTGRES}` with the key `password`.")


@app.command("check")
def check_(
    recipe: RecipeName = "quick",
    overrides: Overrides = None,
    data: Data = "",
    remote: Remote = "",
    tracking_uri: TrackingUri = None,
    context: Context = None,
    namespace: Namespace = None,
    host: Host = None,
    token: Token = None,
) -> None:
    """Check that the cluster can run a recipe."""
    from keima.kubeflow.check import check_cluster
    from keima.kubeflow.connection import Connection
    from keima.kubeflow.submitting import build
    from keima.pipeline.cluster.kfp_api import OLDEST_BACKEND

    parameters = read_parameters(data, remote, tracking_uri=tracking_uri)
    chosen = _load(recipe, overrides, parameters)
    build(chosen, None, parameters, OLDEST_BACKEND)
    with Connection(context, namespace, host, token) as cluster:
        version = cluster.kfp.version if host else None
        report_checks(check_cluster(cluster.kube, chosen, parameters, version))


@app.command()
def upload(
    paths: Annotated[list[Path], typer.Argument(help="Files, or folders whose contents to copy.")],
    folder: Annotated[str, typer.Option("--to", help="The folder on the volume, such as kgs.")],
    context: Context = None,
    namespace: Namespace = None,
) -> None:
    """Copy game archives or other files to a folder on the cluster's volume."""
    from keima.kubeflow.connection import Connection

    Connection(context, namespace).kubectl.upload(paths, folder)
    print(printable(f"Copied. A run reads games there with --data {folder}."))


@app.command()
def submit(
    recipe: RecipeName = "quick",
    overrides: Overrides = None,
    data: Data = "",
    remote: Remote = "",
    tracking_uri: TrackingUri = None,
    image: Image = None,
    gpu_image: GpuImage = None,
    experiment: Experiment = "keima",
    cache: Annotated[
        bool, typer.Option(help="End at once if an earlier run has done all the work.")
    ] = True,
    wait: Wait = False,
    check: CheckFirst = True,
    vary: Vary = None,
    seeds: Seeds = None,
    pairing_games: SweepGames = None,
    parallel: Parallel = PARALLEL,
    context: Context = None,
    namespace: Namespace = None,
    host: Host = None,
    token: Token = None,
) -> None:
    """Check the cluster, start a run on it, and print the run's addresses in KFP and MLflow."""
    from keima.kubeflow import submitting
    from keima.kubeflow.connection import Connection

    parameters = read_parameters(data, remote, tracking_uri=tracking_uri, gpu_image=gpu_image)
    chosen = _load(recipe, overrides, parameters)
    sweep = read_sweep(vary, seeds, pairing_games, parallel)
    with Connection(context, namespace, host, token) as cluster:
        parameters = replace(_for_cluster(cluster, parameters, image), reuse=cache)
        if check:
            _check_first(cluster, chosen, parameters)
        run, mlflow_page = submitting.submit(cluster, chosen, sweep, parameters, experiment)
        note(f"Started {run.name}. `keima cluster ui` serves its pages in KFP and MLflow:")
        print(cluster.kfp.page(cluster.kfp_address, run.id), mlflow_page, sep="\n", flush=True)
        if wait:
            cluster_runs.wait_for(cluster, run)


for command in (cluster_runs.status, cluster_runs.logs, cluster_runs.retry, cluster_runs.cancel):
    app.command()(command)


@app.command()
def schedule(
    cron: Annotated[str, typer.Option(help="When to retrain, in UTC, such as '0 3 1 * *'.")],
    data: Annotated[str, typer.Option(help="The folder on the volume that gets the new games.")],
    recipe: RecipeName = "finetune",
    overrides: Overrides = None,
    remote: Annotated[str, typer.Option(help="The URL of a DVC remote for the outputs.")] = "",
    tracking_uri: TrackingUri = None,
    image: Image = None,
    gpu_image: GpuImage = None,
    experiment: Experiment = "keima",
    check: CheckFirst = True,
    context: Context = None,
    namespace: Namespace = None,
    host: Host = None,
    token: Token = None,
) -> None:
    """Retrain a model from its champion at regular times, if there are new games."""
    from keima.kubeflow import submitting
    from keima.kubeflow.connection import Connection
    from keima.pipeline.workspace.models import check_promotion

    parameters = read_parameters(data, remote, tracking_uri=tracking_uri, gpu_image=gpu_image)
    chosen = _load(recipe, overrides, parameters)
    submitting.check_schedule(chosen, parameters.data, cron)
    check_promotion(chosen)
    with Connection(context, namespace, host, token) as cluster:
        parameters = _for_cluster(cluster, parameters, image)
        if check:
            _check_first(cluster, chosen, parameters)
        name = submitting.schedule(cluster, chosen, parameters, cron, experiment)
    print(printable(f"Scheduled {name}. `keima cluster cancel {shlex.quote(name)}` ends it."))


app.command()(cluster_runs.ui)


@app.command("compile")
def compile_(
    recipe: RecipeName = "quick",
    overrides: Overrides = None,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("pipeline.yaml"),
    data: Data = "",
    remote: Remote = "",
    tracking_uri: TrackingUri = None,
    image: Annotated[
        str | None,
        typer.Option(help="The image for pods without a GPU. Default: keima-cpu:latest."),
    ] = None,
    gpu_image: GpuImage = None,
    backend: Annotated[
        str, typer.Option(help="The KFP version. From 2.18 on, KFP itself replaces a lost pod.")
    ] = "2.5",
    vary: Vary = None,
    seeds: Seeds = None,
    pairing_games: SweepGames = None,
    parallel: Parallel = PARALLEL,
) -> None:
    """Compile the pipeline to a file that you can upload in the KFP UI.

    The options become the default values of the pipeline's parameters.
    """
    from keima.base.files import write_text
    from keima.kubeflow.pipelines.frame import compiled
    from keima.kubeflow.submitting import build
    from keima.pipeline.cluster.kfp_api import Version
    from keima.stages.recipe import load_recipe

    images = {"image": image, "gpu_image": gpu_image}
    defaults = read_parameters(data, remote, tracking_uri=tracking_uri, **images)
    if not (version := Version.parse(backend)):
        raise KeimaError(f"Cannot read the version {backend!r}. Write 2.18, say.")
    if out.suffix not in (".yaml", ".yml"):
        raise KeimaError(f"KFP reads a pipeline as YAML. Name a .yaml file for --out, not {out}.")
    sweep = read_sweep(vary, seeds, pairing_games, parallel)
    write_text(out, compiled(build(load_recipe(recipe, overrides or ()), sweep, defaults, version)))
    print(out)


@app.command()
def local(
    recipe: RecipeName = "quick",
    overrides: Overrides = None,
    data: Data = "",
    remote: Remote = "",
    volume: Annotated[Path, typer.Option(help="The folder to use as the volume.")] = Path(
        "runs/volume"
    ),
    vary: Vary = None,
    seeds: Seeds = None,
    pairing_games: SweepGames = None,
) -> None:
    """Run the pipeline on this machine, with kfp.local."""
    from keima.arena.standings import Standings
    from keima.kubeflow.local import run_locally, sweep_locally

    parameters = read_parameters(data, remote)
    chosen, data = _load(recipe, overrides, parameters), parameters.data
    data = str(Path(data).absolute()) if data and Path(data).is_dir() else data
    if sweep := read_sweep(vary, seeds, pairing_games, parallel=1):
        folder = sweep_locally(chosen, sweep, data, parameters.remote, volume)
    else:
        out = run_locally(chosen, data, parameters.remote, volume).context().workspace / "out"
        print_standings(Standings.load(out / "tournament"))
        folder = out / "report"
    print(f"Report: {folder / 'index.html'}")


def _load(recipe: str, overrides: list[str] | None, parameters: "Parameters") -> "Recipe":
    """Load a recipe, and check that it suits the games."""
    from keima.pipeline.cluster.plan import check_data
    from keima.stages.recipe import load_recipe

    chosen = load_recipe(recipe, overrides or ())
    check_data(chosen, parameters.data, parameters.remote)
    return chosen


def _for_cluster(cluster: "Connection", given: "Parameters", image: str | None) -> "Parameters":
    return replace(given, image=image or cluster.installed_image(), kfp_address=cluster.kfp_address)


def _check_first(cluster: "Connection", recipe: "Recipe", parameters: "Parameters") -> None:
    from keima.kubeflow.check import check_cluster

    version = cluster.kfp.version
    if not (kube := cluster.optional_kube):  # KFP's address and a token are enough to submit
        warn("The cluster was not checked, since kubectl has no current context.")
        return
    with redirect_stdout(sys.stderr):
        checks = check_cluster(kube, recipe, parameters, version)
        report_checks(checks, " Fix that, or give --no-check.")
