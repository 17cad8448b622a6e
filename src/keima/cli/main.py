"""The `keima` command."""

import sys
from typing import Annotated

import typer

from keima.base.errors import KeimaError
from keima.base.telemetry import turn_off_telemetry
from keima.cli import bench, evaluate, games, pipeline, ui

app = typer.Typer(
    help="AlphaGo as a pipeline: game archives go in, and a rated Go program comes out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    pipeline.run,
    pipeline.init,
    pipeline.stage,
    games.download,
    games.ingest,
    evaluate.evaluate,
    ui.ui,
    bench.bench,
):
    app.command()(command)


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


def main() -> None:
    """A user's mistake gets one line and status 2."""
    try:
        sys.exit(app(standalone_mode=False))
    except KeimaError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    except typer.TyperException as error:
        cause = error.format_message()
    if cause:
        printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in cause)
        print(f"keima: {printable}", file=sys.stderr)
    sys.exit(2)
