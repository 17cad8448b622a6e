"""The commands `keima models` and `keima retrain`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keima.base.errors import printable
from keima.frontends.cli.options import AsJson

if TYPE_CHECKING:
    from keima.models.registry.lineage import Lineage, Summary

REFUSED = 3
"""The exit status of `keima retrain` when the new model does not replace the champion.

The champion is the version of a registered model that has the `champion` alias in MLflow.
"""

# The metrics that a list of versions shows, where a version has them.
_LISTED = ("test.top1", "test.winner", "test.mse", "top_move.win_rate", "best_generation")

app = typer.Typer(
    help="List, trace, promote and roll back registered models.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(help="A registered model.")]
Reason = Annotated[str, typer.Option(help="The reason to record in the alias's history.")]


@app.command("list")
def list_(
    name: Annotated[str | None, typer.Argument(help="List this model's versions.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the registered models, or all the versions of one model.

    Without a name, each model is shown by its version with the `champion` alias, or by its latest
    version if none has that alias.
    """
    from keima.frontends.cli.tables import print_table
    from keima.models.registry.lineage import list_models, list_versions

    versions = list_versions(name) if name else list(list_models())
    if as_json:
        _print_json([asdict(each) for each in versions])
    elif not versions:
        print("No model is registered yet. `keima run` registers the models that it trains.")
    else:
        metrics = [key for key in _LISTED if any(key in each.metrics for each in versions)]
        labels = ("Model", "Version", "Aliases", "Board", "Created", "Started from")
        print_table(labels, metrics, [_row(each, metrics) for each in versions], fit=False)


@app.command()
def show(
    model: Annotated[
        str,
        typer.Argument(
            help="NAME for its champion, NAME/3, NAME@ALIAS, or the folder of a registered model."
        ),
    ],
    as_json: AsJson = False,
) -> None:
    """Show where a version of a registered model came from.

    The output has the games, settings and code that trained the version, the model that it started
    from, its metrics, and the history of the `champion` alias.
    """
    from keima.models.registry.lineage import find_address, trace

    lineage = trace(find_address(model))
    if as_json:
        _print_json(asdict(lineage))
    else:
        print(*map(printable, _lines(lineage)), sep="\n")


@app.command()
def promote(
    name: Name,
    version: Annotated[
        str, typer.Argument(help="A version's number, or any model's name, such as out/value.")
    ],
    reason: Reason = "It was promoted by hand.",
) -> None:
    """Give a version of a model the `champion` alias, without testing it in a match."""
    from keima.models.registry.champions import champion, set_champion
    from keima.models.registry.versions import ensure_version
    from keima.models.resolve import ONE_NETWORK, resolve

    if not version.isdecimal():
        version = str(ensure_version(name, resolve(version, ONE_NETWORK).folder).version)
    if (holder := champion(name)) == int(version):
        print(f"Version {version} is already the champion of {name}.")
        return
    set_champion(name, int(version), reason, replacing=holder)
    instead = f", in place of version {holder}" if holder else ""
    print(f"Version {version} is now the champion of {name}{instead}.")


@app.command()
def rollback(name: Name, reason: Reason = "It was restored by a rollback.") -> None:
    """Give the `champion` alias back to the version that held it before."""
    from keima.models.registry.champions import roll_back

    holder, restored = roll_back(name, reason)
    print(f"Version {restored} is the champion of {name} again, in place of version {holder}.")


def retrain(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The workspace.")] = Path(),
    games: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="An archive or folder with new games; repeatable."),
    ] = None,
) -> None:
    """Add new games to a workspace, train further, and promote the new model if it is stronger.

    Training starts from the champion, which is the version of the registered model that has the
    `champion` alias. To promote the new model is to move that alias to it.

    The exit status is 0 if the model was promoted or there were no new games, and 3 if it was not
    promoted. Any other status is a failure.
    """
    from keima.pipeline.workspace import retraining

    verdict = retraining.retrain(folder, games or ())
    print(verdict.message if verdict else "Nothing to do: there are no new games.")
    if verdict and not verdict.is_champion:
        raise typer.Exit(REFUSED)


def _print_json(content: object) -> None:
    from pydantic_core import to_json

    print(to_json(content, indent=2).decode())


def _row(version: "Summary", metrics: list[str]) -> list[str]:
    labels = (version.name, str(version.version), ", ".join(version.aliases), version.board)
    figures = (f"{version.metrics[key]:.3g}" if key in version.metrics else "" for key in metrics)
    cells = [*labels, f"{version.created:%Y-%m-%d %H:%M}", version.started_from, *figures]
    return list(map(printable, cells))


def _lines(lineage: "Lineage") -> list[str]:
    own = lineage.summary
    facts = {
        "Aliases": ", ".join(own.aliases),
        "Board": own.board,
        "Weights": own.weights,
        "Created": f"{own.created:%Y-%m-%d %H:%M} UTC",
        "Stage": own.stage,
        "Started from": own.started_from,
        "Run": f"{lineage.run} ({lineage.run_id})" if lineage.run else "unknown",
        "Games": lineage.data,
        "Test set": lineage.test_set,
        "Keima": lineage.keima,
        "Code": lineage.code,
        "Commit": lineage.commit,
        "Warning": own.warning,
    }
    moves = [
        f"{f'{move.time:%Y-%m-%d %H:%M}' if move.time else '':<16}  "
        f"version {move.version}: {move.reason}"
        for move in lineage.history
    ]
    sections = {
        f"models:/{own.name}/{own.version}": [
            f"{k:<12}  {text}" for k, text in facts.items() if text
        ],
        "Metrics": [f"{key} = {number:g}" for key, number in own.metrics.items()],
        "History of the champion": moves,
        "Archives": lineage.archives,
        "Settings": [f"{key} = {text}" for key, text in lineage.settings.items()],
    }
    lines = []
    for title, entries in sections.items():
        if entries:
            lines += [title, *(f"  {entry}" for entry in entries)]
    return lines
