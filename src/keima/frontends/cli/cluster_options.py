"""The options that several of the commands of `keima cluster` take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keima.frontends.cli.experiments import check_even
from keima.frontends.cli.pipeline import RECIPE_HELP

if TYPE_CHECKING:
    from keima.kubeflow.pipelines.sweep import SweepPlan
    from keima.pipeline.cluster.submission import Parameters

Context = Annotated[str | None, typer.Option(help="kubectl's context. Default: the current one.")]
Namespace = Annotated[str | None, typer.Option(help="The runs' namespace. Default: kubeflow.")]
Host = Annotated[str | None, typer.Option(help="KFP's URL. Default: reach it through kubectl.")]
Token = Annotated[str | None, typer.Option(envvar="KFP_TOKEN", help="A bearer token for KFP.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="The run's name, or its id in KFP.")]
Wait = Annotated[bool, typer.Option(help="Follow the run, and fail if it fails.")]

RecipeName = Annotated[str, typer.Option(help=RECIPE_HELP)]
Data = Annotated[
    str,
    typer.Option(help="A workspace's data.dvc, or a folder on the volume. Default: starter games."),
]
Remote = Annotated[str, typer.Option(help="The DVC remote's URL. Default: that of the data.dvc.")]
TrackingUri = Annotated[
    str | None, typer.Option(help="MLflow's URL inside the cluster. Default: that of `setup`.")
]
Image = Annotated[
    str | None, typer.Option(help="The image for pods without a GPU. Default: that of `setup`.")
]
GpuImage = Annotated[
    str | None, typer.Option(help="The image for pods with a GPU. Default: keima-cuda:latest.")
]
Experiment = Annotated[str, typer.Option(help="The KFP experiment.")]
CheckFirst = Annotated[bool, typer.Option(help="Run `check` first.")]
Parallel = Annotated[
    int, typer.Option(min=1, max=1000, help="The most runs of a sweep to run at once.")
]
PARALLEL = 4


def read_sweep(
    vary: list[str] | None, seeds: int | None, pairing_games: int | None, parallel: int
) -> "SweepPlan | None":
    """Return the sweep that the options ask for, or None if they ask for a single run."""
    from keima.kubeflow.pipelines.sweep import SweepPlan
    from keima.pipeline.experiments.grid import parse_grid
    from keima.pipeline.experiments.sweep import PAIRING_GAMES, SEEDS

    if not (vary or seeds):
        return None
    grid, games = parse_grid(vary or ()), check_even(pairing_games or PAIRING_GAMES)
    return SweepPlan(grid=grid, seeds=seeds or SEEDS, pairing_games=games, parallel=parallel)


def read_parameters(data: str, remote: str, **others: str | None) -> "Parameters":
    """Return the pipeline's parameters. Those that are None keep their defaults.

    A `.dvc` file as `data` is replaced by the hash in it, and the remote then defaults to the
    remote of that file's repository.
    """
    from keima.pipeline.cluster.submission import Parameters
    from keima.pipeline.workspace import dvc

    if data.endswith(".dvc"):
        data, default = dvc.read_pin(Path(data))
        remote = remote or default
    given: dict[str, Any] = {name: value for name, value in others.items() if value is not None}
    return Parameters(data=data, remote=remote, **given)
