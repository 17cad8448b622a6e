"""The `keima` command."""

import io
import sys
from typing import Annotated

import typer

from keima.base.errors import KeimaError, one_line_errors
from keima.base.process import (
    collect_garbage_rarely,
    exit_on_sigterm,
    keep_freed_memory,
    name_the_user,
    turn_off_telemetry,
)
from keima.frontends.cli import (
    arena,
    bench,
    cluster,
    evaluate,
    experiments,
    export,
    games,
    models,
    pipeline,
    planning,
    play,
    review,
    tune,
    ui,
    web,
)

app = typer.Typer(
    help="AlphaGo as a pipeline: game archives go in, and a rated Go program comes out.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["--help", "-h"]},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Typer's rich help prints <bool> beside a flag, as if it took a value
)
for command in (
    pipeline.run,
    pipeline.init,
    models.retrain,
    planning.estimate,
    planning.doctor,
    planning.status,
    experiments.sweep,
    experiments.compare,
    experiments.experiment,
    pipeline.stage,
    pipeline.pull,
    pipeline.sync,
    pipeline.clean,
    games.download,
    games.ingest,
    evaluate.evaluate,
    export.export,
    ui.ui,
    play.play,
    web.web,
    play.gtp,
    play.analysis,
    play.uci,
    play.usi,
    arena.match,
    arena.tournament,
    tune.tune,
    review.review,
    bench.bench,
):
    app.command(short_help=str(command.__doc__).partition("\n")[0])(command)
app.add_typer(models.app, name="models")
app.add_typer(cluster.app, name="cluster")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"keima {version('keima')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    turn_off_telemetry()
    keep_freed_memory()


def run_app(commands: typer.Typer) -> None:
    collect_garbage_rarely()
    name_the_user()
    with one_line_errors():
        try:
            sys.exit(commands(standalone_mode=False))
        except typer.TyperException as error:
            message = error.format_message()
            if "extra argument" in message:  # as from --games *.zip
                message += ". An option takes one value: repeat it, or name a folder."
            raise KeimaError(message) from None


def main(commands: typer.Typer = app) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    exit_on_sigterm()
    run_app(commands)
