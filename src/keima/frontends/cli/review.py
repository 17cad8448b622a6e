"""The commands `keima review` and `keima web`."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keima.base.errors import KeimaError
from keima.frontends.cli.play import RulesName, on_all_cores

if TYPE_CHECKING:
    from keima.players.spec import PlayerSpec

_ANNOTATED = ".review.sgf"


def review(
    game: Annotated[
        Path, typer.Argument(help="An SGF file, or a folder of them. Only main lines are reviewed.")
    ],
    player: Annotated[
        str, typer.Option(help="The player that analyses the game, with its search budget.")
    ] = "alphago,sims=100",
    mistakes: Annotated[int, typer.Option(min=0, help="The most mistakes to show.")] = 6,
    rules: Annotated[
        RulesName, typer.Option(help="The rules to use if the file names none.")
    ] = RulesName.chinese,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The HTML file to write, or the output folder when reviewing a folder. "
            "Default: beside each game."
        ),
    ] = None,
) -> None:
    """Review a game of Go, and write the review as a web page and an annotated SGF file.

    The page has graphs of how the game went, and shows its largest mistakes.
    """
    from keima.base.progress import note
    from keima.players.analysis.positions import Analyser

    spec_for = cache(lambda size: on_all_cores(player, size))
    if not game.is_dir():
        if (out := out or game.with_suffix(".html")).suffix not in (".html", ".htm") or out == game:
            raise KeimaError(f"A review is a web page. Name a .html file for --out, not {out}.")
        _review(game, out, spec_for, mistakes, rules)
        return

    files = [f for f in sorted(game.rglob("*")) if f.suffix.lower() == ".sgf" and f.is_file()]
    if not (files := [file for file in files if not file.name.endswith(_ANNOTATED)]):
        raise KeimaError(f"{game} holds no .sgf file.")
    Analyser.of(spec_for(None))  # a player that cannot start is no fault of each game
    failures = 0
    for file in files:
        try:
            page = ((out or game) / file.relative_to(game)).with_suffix(".html")
            _review(file, page, spec_for, mistakes, rules)
        except KeimaError as error:
            failures += 1
            note(str(error), style="yellow")
    if failures:
        raise KeimaError(f"{failures} of {len(files)} games could not be reviewed.")


def _review(
    file: Path,
    page: Path,
    spec_for: "Callable[[int | None], PlayerSpec]",
    most: int,
    rules: RulesName,
) -> None:
    from keima.base.files import atomic_write
    from keima.base.progress import progress
    from keima.go.game_file import parse_game, read_file
    from keima.go.sgf_tree import read_tree, write_tree
    from keima.players.analysis.annotation import annotated
    from keima.players.analysis.positions import Analyser
    from keima.players.analysis.review import review_game
    from keima.stages.report.review import render_review

    state, record = parse_game(content := read_file(file), rules.value, str(file))
    if not state.moves:
        raise KeimaError(f"{file} has no move to review.")
    if (sgf := page.with_suffix(_ANNOTATED)).resolve() == file.resolve():
        raise KeimaError(f"The annotated game would replace {file}. Name another page for --out.")
    tree, spec, shown = read_tree(content), spec_for(state.size), 0
    with progress("reviewing", 100) as advance:
        for found in review_game(Analyser.of(spec, state.size), state):
            advance(int(found.progress * 100) - shown)
            shown = int(found.progress * 100)
    found = replace(found, mistakes=found.mistakes[:most])
    with atomic_write(page) as draft:
        reviewer = f"{spec.name}, with the model {spec.model.name}" if spec.model else spec.name
        draft.write_text(render_review(state, record, found, reviewer), encoding="utf-8")
    with atomic_write(sgf) as draft:
        draft.write_text(write_tree(annotated(tree, found, state.size)), encoding="utf-8")
    print(f"Review: {page.absolute()}\nAnnotated game: {sgf.absolute()}")


def web(
    games: Annotated[
        Path | None, typer.Argument(help="An SGF file, a folder of them, or a workspace.")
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
