"""The command line of `python -m pipelines`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
from kfp.compiler import Compiler

from components.tasks import GPU_IMAGE, IMAGE
from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.frontends.cli.experiments import PairingGames, Seeds, Vary, check_even
from keima.frontends.cli.main import run_app
from keima.frontends.cli.pipeline import RECIPE_HELP, Overrides
from keima.frontends.cli.tables import print_standings, report_checks
from keima.pipeline.cluster.kube import NoContextError
from keima.pipeline.cluster.plan import check_data
from keima.pipeline.experiments.grid import parse_grid, plan_runs
from keima.pipeline.experiments.sweep import PAIRING_GAMES, SEEDS
from keima.pipeline.workspace import dvc
from keima.stages.recipe import Recipe, load_recipe
from pipelines.check import check_cluster
from pipelines.graph import OLDEST_BACKEND, TRACKING_URI, Defaults, SweepPlan, Version, build
from pipelines.runners import Server, run_locally

app = typer.Typer(
    help="Keima as a Kubeflow pipeline.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

RecipeName = Annotated[str, typer.Option(help=RECIPE_HELP)]
Data = Annotated[
    str,
    typer.Option(help="A workspace's data.dvc, or a folder on the volume. Default: starter games."),
]
Remote = Annotated[str, typer.Option(help="The DVC remote's URL. Default: that of the data.dvc.")]
TrackingUri = Annotated[str, typer.Option(help="The MLflow server's URL inside the cluster.")]
Image = Annotated[str, typer.Option(help="The image for pods without a GPU.")]
GpuImage = Annotated[str, typer.Option(help="The image for pods with a GPU.")]
Namespace = Annotated[str | None, typer.Option(help="The run's namespace. Default: kubeflow.")]
Token = Annotated[str | None, typer.Option(envvar="KFP_TOKEN", help="A bearer token.")]
HOST_HELP = "The KFP API, such as http://localhost:8080."


@app.command("compile")
def compile_(
    recipe: RecipeName = "quick",
    overrides: Overrides = None,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("pipeline.yaml"),
    data: Data = "",
    remote: Remote = "",
    tracking_uri: TrackingUri = TRACKING_URI,
    image: Image = IMAGE,
    gpu_image: GpuImage = GPU_IMAGE,
    backend: Annotated[
        str, typer.Option(help="The KFP version. From 2.18 on, lost pods are retried too.")
    ] = str(OLDEST_BACKEND),
    vary: Vary = None,
    seeds: Seeds = None,
    pairing_games: PairingGames = PAIRING_GAMES,
) -> None:
    """Compile the pipeline to a file that you can upload in the KFP UI.

    The options become the default values of the pipeline's parameters.
    """
    defaults = Defaults(*_locate(data, remote), tracking_uri, image, gpu_image)
    if not (version := Version.parse(backend)):
        raise KeimaError(f"Cannot read the version {backend!r}. Write 2.18, say.")
    chosen = load_recipe(recipe, overrides or ())
    pipeline = build(chosen, defaults, version, sweep=_sweep(chosen, vary, seeds, pairing_games))
    if out.suffix not in (".yaml", ".yml"):
        raise KeimaError(f"KFP reads a pipeline as YAML. Name a .yaml file for --out, not {out}.")
    Compiler().compile(pipeline, str(out))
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
    pairing_games: PairingGames = PAIRING_GAMES,
) -> None:
    """Run the pipeline on this machine, with kfp.local."""
    from keima.arena.standings import Standings

    chosen = load_recipe(recipe, overrides or ())
    data, remote = _locate(data, remote)
    check_data(chosen, data, remote)
    data = str(Path(data).absolute()) if data and Path(data).is_dir() else data
    sweep = _sweep(chosen, vary, seeds, pairing_games)
    folder = run_locally(chosen, data, remote, volume, sweep)
    if not sweep:
        print_standings(Standings.load(folder.with_name("tournament")))
    print(f"Report: {folder / 'index.html'}")


@app.command("check")
def check_(
    recipe: RecipeName = "quick",
    overrides: Overrides = None,
    data: Data = "",
    remote: Remote = "",
    tracking_uri: TrackingUri = TRACKING_URI,
    host: Annotated[str | None, typer.Option(help=f"{HOST_HELP} Optional.")] = None,
    namespace: Namespace = None,
    token: Token = None,
) -> None:
    """Check that the cluster of kubectl's current context can run the recipe."""
    chosen = load_recipe(recipe, overrides or ())
    defaults = Defaults(*_locate(data, remote), tracking_uri)
    check_data(chosen, defaults.data, defaults.remote)
    build(chosen, defaults)
    version = Server(host, namespace, token).version if host else None
    report_checks(check_cluster(chosen, defaults, namespace, version))


@app.command()
def submit(
    host: Annotated[str, typer.Option(help=HOST_HELP)],
    recipe: RecipeName = "quick",
    overrides: Overrides = None,
    data: Data = "",
    remote: Remote = "",
    tracking_uri: TrackingUri = TRACKING_URI,
    image: Image = IMAGE,
    gpu_image: GpuImage = GPU_IMAGE,
    namespace: Namespace = None,
    experiment: Annotated[str, typer.Option(help="The KFP experiment.")] = "keima",
    token: Token = None,
    cache: Annotated[bool, typer.Option(help="Let KFP reuse cached task results.")] = True,
    wait: Annotated[bool, typer.Option(help="Follow the run, and fail if it fails.")] = False,
    check: Annotated[bool, typer.Option(help="Run `check` first.")] = True,
    vary: Vary = None,
    seeds: Seeds = None,
    pairing_games: PairingGames = PAIRING_GAMES,
) -> None:
    """Check the cluster, start a run on it, and print the run's address."""
    chosen = load_recipe(recipe, overrides or ())
    defaults = Defaults(*_locate(data, remote), tracking_uri, image, gpu_image)
    check_data(chosen, defaults.data, defaults.remote)
    sweep = _sweep(chosen, vary, seeds, pairing_games)
    server = Server(host, namespace, token)
    pipeline = build(chosen, defaults, server.version or OLDEST_BACKEND, sweep=sweep)
    if check:
        try:
            checks = check_cluster(chosen, defaults, namespace, server.version)
        except NoContextError as error:  # KFP's address and a token are enough to submit
            note(f"warning: The cluster was not checked. {error}", style="yellow")
        else:
            with redirect_stdout(sys.stderr):
                report_checks(checks, " Fix that, or give --no-check.")
    run = server.submit(pipeline, f"keima-{chosen.name}", experiment, cache)
    print(server.address(run), flush=True)
    if wait:
        print(state := server.wait(run))
        raise typer.Exit(state != "SUCCEEDED")


def _sweep(
    recipe: Recipe, vary: list[str] | None, seeds: int | None, games: int
) -> SweepPlan | None:
    if not (vary or seeds):
        return None
    return SweepPlan(plan_runs(recipe, parse_grid(vary or ()), seeds or SEEDS), check_even(games))


def _locate(data: str, remote: str) -> tuple[str, str]:
    """Return the `data` and `remote` parameters of the pipeline.

    A `.dvc` file is replaced by the hash in it, and the remote then defaults to the remote of that
    file's repository.
    """
    if not data.endswith(".dvc"):
        return data, remote
    pin, default = dvc.read_pin(Path(data))
    return pin, remote or default


if __name__ == "__main__":
    run_app(app)
