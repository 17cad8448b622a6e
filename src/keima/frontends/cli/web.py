"""The command `keima web`."""

from pathlib import Path
from typing import Annotated

import typer


def web(
    games: Annotated[
        Path | None,
        typer.Argument(
            help="A game record, a folder of them, or a workspace. "
            "Default: the current folder, if it is a workspace."
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8050,
    player: Annotated[str, typer.Option(help="The player that plays and analyses.")] = "alphago",
) -> None:
    """Serve a Go board to this machine's browser, to play, review games and watch searches."""
    import uvicorn

    from keima.frontends.cli.ui import check_free
    from keima.frontends.web.app import HOST, make_app

    check_free(HOST, port)
    app = make_app(games, player)
    print(f"The board: http://{HOST}:{port}/", flush=True)
    uvicorn.run(app, host=HOST, port=port, log_level="warning", timeout_graceful_shutdown=1)
