"""The commands that manage a workspace: keima run, init, stage, pull, sync and clean."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keima.base.errors import KeimaError, printable
from keima.base.progress import note

if TYPE_CHECKING:
    from keima.stages.table import Stage

RECIPE_HELP = (
    "smoke, quick, cpu, gpu, cluster, paper, distil, finetune, zero-smoke, zero-quick, "
    "zero-5x5, zero-imitation, zero-paper, alphazero-paper, chess-quick, chess-paper, "
    "shogi-quick, shogi-paper, or a YAML file."
)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The workspace.")]
RecipeName = Annotated[str | None, typer.Option(help=f"{RECIPE_HELP} Default: quick.")]
Games = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="PATH",
        help="An archive, SGF file or folder; repeatable. Default: the starter games.",
    ),
]
AddedGames = Annotated[
    list[Path] | None,
    typer.Option(
        "--add-games",
        metavar="PATH",
        help="Games to add to the workspace's own, leaving the test split as it is; repeatable.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable."),
]


def run(
    folder: Folder = Path(),
    recipe: RecipeName = None,
    games: Games = None,
    overrides: Overrides = None,
    added: AddedGames = None,
    until: Annotated[
        str | None, typer.Option(metavar="STAGE", help="Run only this stage and what it needs.")
    ] = None,
) -> None:
    """Run every stage of the training pipeline that is out of date.

    The stages run in a workspace, which is a folder with the run's settings, games and outputs. It
    is created if it does not exist.
    """
    from keima.frontends.cli.outcome import print_outcome
    from keima.pipeline.workspace.running import run_workspace

    if status := run_workspace(folder, recipe, games or (), overrides or (), added or (), until):
        raise typer.Exit(status)
    print_outcome(folder, until or "report")


def init(
    folder: Folder = Path(),
    recipe: RecipeName = None,
    games: Games = None,
    overrides: Overrides = None,
    added: AddedGames = None,
) -> None:
    """Create or update a workspace, without running any stage of the pipeline.

    A workspace is a folder with a run's settings, games and outputs.
    """
    from keima.pipeline.workspace import scaffold

    name = scaffold.prepare(folder, recipe, games or (), overrides or (), added or ()).name
    print(f"{folder.absolute()} holds the recipe {name!r}. `keima run` or `dvc repro` runs it.")


def stage(
    name: Annotated[str, typer.Argument(help="A stage of dvc.yaml.")],
    folder: Annotated[Path, typer.Option("--workspace", help="The workspace.")] = Path(),
    shard: Annotated[
        str | None,
        typer.Option(
            metavar="I/N",
            help="Play only shard I of N. Run the stage without --shard to merge them.",
        ),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="resources.KEY=VALUE",
            help="Change a resource setting for this run only.",
        ),
    ] = None,
    code: Annotated[
        str | None, typer.Option(hidden=True, help="The digest that the installed code must have.")
    ] = None,
    heartbeat: Annotated[
        Path | None, typer.Option(hidden=True, help="Stop when this file stops changing.")
    ] = None,
    digests: Annotated[
        Path | None,
        typer.Option(hidden=True, help="A JSON file with the digests of the stage's inputs."),
    ] = None,
) -> None:
    """Run one stage of the pipeline. DVC and Kubeflow call this command for each stage."""
    from keima.base.files import read_json
    from keima.base.process import supervised
    from keima.base.workers import share_busy_cores
    from keima.pipeline.cluster.heartbeat import stop_without
    from keima.pipeline.workspace import dvc, fork_server, scaffold, torchrun
    from keima.pipeline.workspace.code import Sources
    from keima.pipeline.workspace.graph import check_graph
    from keima.pipeline.workspace.uncached import protect_outputs
    from keima.stages.table import find_stage, stage_table

    with supervised():
        recipe = scaffold.read_recipe(folder, overrides or ())
        if overrides and recipe.results() != scaffold.read_recipe(folder).results():
            raise KeimaError("A stage takes --set only for resources. Set others by `keima init`.")
        if code and code != Sources().digest(stage_table(recipe)):
            raise KeimaError("The run's images hold different code. Build both from one commit.")
        if name == dvc.CODE_STAGE:
            protect_outputs(folder, stage_table(recipe))
            scaffold.list_code(folder)
            return

        share_busy_cores()
        check_graph(folder, recipe, chosen := find_stage(recipe, name))
        may_branch = chosen.network and not (shard or torchrun.is_under_torchrun())
        if may_branch and (devices := torchrun.count_devices(recipe, chosen)) > 1:
            torchrun.check_batch(recipe, chosen, devices)
            torchrun.become_torchrun(recipe, devices, sys.argv[1:])
        # A stage of the user's own may run several commands at once, so it gets no fork.
        is_dvc_stage = os.environ.get("DVC_STAGE") == name and not torchrun.is_under_torchrun()
        if is_dvc_stage and (status := fork_server.run_forked(_libraries(chosen))) is not None:
            sys.exit(status)

        from keima.pipeline.workspace.runner import run_stage  # it is slow to import

        if heartbeat:
            stop_without(heartbeat)
        known = read_json(digests) if digests else None
        run_stage(folder, recipe, name, _parse_shard(shard) if shard else None, known)


def _libraries(stage: "Stage") -> list[str]:
    """Return the libraries that a stage needs and that are slow to import."""
    tracking = ["mlflow", "mlflow.store.tracking.sqlalchemy_store", "mlflow.pyfunc"]
    if stage.name == "ingest":
        return tracking
    return [*tracking, "pytorch_lightning" if stage.training else "torch"]


def pull(
    run: Annotated[
        str, typer.Argument(help="The name or id of a run in MLflow, or models:/NAME@ALIAS.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The workspace to make.")],
    remote: Annotated[
        str | None,
        typer.Option(help="A DVC remote with the run's files, if not the one that it names."),
    ] = None,
    on_cluster: Annotated[
        bool, typer.Option("--cluster", help="Ask the MLflow server of the cluster last used.")
    ] = False,
) -> None:
    """Restore a run that MLflow has recorded, as a workspace with its settings and outputs.

    Given the address of a registered model, the command restores the run that trained the model.
    A run that this machine's store lacks is looked for on the cluster that `keima cluster` last
    used.
    """
    from keima.models.registry.downloads import NoSuchRunError
    from keima.models.registry.store import cluster_file
    from keima.pipeline.workspace.pulling import pull_workspace

    try:
        name = (_pull_from_cluster if on_cluster else pull_workspace)(run, folder, remote)
    except NoSuchRunError:
        if on_cluster or os.environ.get("MLFLOW_TRACKING_URI") or not cluster_file().exists():
            raise
        note(f"This machine's MLflow store has no run {run}, so the cluster is asked.")
        name = _pull_from_cluster(run, folder, remote)
    print(f"{folder.absolute()} holds the run {name}.")


def _pull_from_cluster(run: str, folder: Path, remote: str | None) -> str:
    from keima.kubeflow.connection import Connection
    from keima.pipeline.cluster.submission import TRACKING_URI
    from keima.pipeline.workspace.pulling import pull_workspace

    uri = os.environ.get("MLFLOW_TRACKING_URI") or TRACKING_URI
    with Connection.remembered() as cluster, cluster.using_mlflow(uri):
        return pull_workspace(run, folder, remote, cluster.kubectl.downloaded)


def sync(
    folder: Folder = Path(),
    everything: Annotated[
        bool, typer.Option("--all", help="Also send writes meant for another store or experiment.")
    ] = False,
) -> None:
    """Send MLflow the metrics and artifacts that were queued while it was down."""
    from keima.pipeline.tracking.outbox import Outbox
    from keima.pipeline.workspace.running import deliver_queued
    from keima.pipeline.workspace.scaffold import read_recipe

    read_recipe(folder)
    if everything:
        Outbox(folder).adopt_strays()
    print(f"Delivered {deliver_queued(folder)} messages.")
    if strays := Outbox(folder).strays():
        raise KeimaError(
            f"{len(strays)} messages wait for another MLflow store or experiment. "
            "Name it as before, or send them to this one with --all."
        )


def clean(
    folder: Folder = Path(),
    everything: Annotated[
        bool, typer.Option("--all", help="Also delete the current checkpoints and self-play games.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the files without deleting them.")
    ] = False,
) -> None:
    """Delete a workspace's outdated checkpoints and unneeded caches.

    The outputs of the stages, and the games that the workspace was given, are kept.
    """
    from keima.pipeline.workspace.cleaning import clean_workspace
    from keima.pipeline.workspace.recovery import claim
    from keima.pipeline.workspace.scaffold import read_recipe

    recipe = read_recipe(folder)
    with claim(folder):
        sizes = clean_workspace(folder, recipe, everything, dry_run)
    for path, size in sizes.items():
        print(f"{size / 1e6:9,.1f} MB  {printable(str(path))}")
    print(f"{'Would free' if dry_run else 'Freed'} {sum(sizes.values()) / 1e6:,.1f} MB.")


def _parse_shard(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d+)/(\d+)", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise KeimaError(f"Cannot read the shard {text!r}. Write 1/4, 2/4, 3/4 or 4/4, say.")
    return int(parts[1]) - 1, int(parts[2])
