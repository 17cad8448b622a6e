"""The command `keima review`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keima.base.errors import KeimaError
from keima.frontends.cli.play import RulesName, on_all_cores
from keima.frontends.cli.review_files import ANNOTATED, ReviewFiles

if TYPE_CHECKING:
    from keima.go.game_file import GameFile
    from keima.go.scoring import Rules
    from keima.players.spec import PlayerSpec


def review(
    game: Annotated[
        Path,
        typer.Argument(
            help="An SGF, GIB, NGF or UGF file, or a folder of them. Only main lines are reviewed."
        ),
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
    encoding: Annotated[
        str | None,
        typer.Option(help="The encoding of files that are not Unicode, such as gbk or big5."),
    ] = None,
) -> None:
    """Review each game of Go in a file or folder, and write a page and an SGF file for it.

    The page has graphs of how the game went, and shows its largest mistakes.
    """
    from keima.base.progress import note
    from keima.go.game_file import GameFile, read_file
    from keima.go.sgf_text import charset_named
    from keima.players.analysis.positions import Analyser

    if encoding:
        charset_named(encoding)
    pages = _pages(game, out)
    reviewer = _Reviewer(cache(lambda size: on_all_cores(player, size)), mistakes, rules.value)
    if game.is_dir():
        Analyser.of(reviewer.spec_for(None))  # a player that cannot start is no fault of each game
    is_named = out is not None and not game.is_dir()
    count = failures = 0

    def fail(error: KeimaError) -> int:
        if count == 1 and not game.is_dir():
            raise error
        note(str(error), style="yellow")
        return 1

    for file, page in pages.items():
        try:
            found = GameFile(read_file(file), str(file), encoding)
        except KeimaError as error:
            count += 1
            failures += fail(error)
            continue
        count += len(found.games)
        for number in range(len(found.games)):
            try:
                reviewer.review(found, number, ReviewFiles.choose(file, number, page, is_named))
            except KeimaError as error:
                failures += fail(error)
    if failures:
        raise KeimaError(f"{failures} of {count} games could not be reviewed.")


def _pages(games: Path, out: Path | None) -> dict[Path, Path]:
    """Return the files to review, each with the page that its first game's review should go to."""
    from keima.go.game_file import GAME_SUFFIXES

    if not games.is_dir():
        page = out or games.with_suffix(".html")
        if page.suffix not in (".html", ".htm") or page.resolve() == games.resolve():
            raise KeimaError(f"A review is a web page. Name a .html file for --out, not {page}.")
        return {games: page}
    files = [f for f in sorted(games.rglob("*")) if f.suffix.lower() in GAME_SUFFIXES]
    files = [file for file in files if file.is_file() and not file.name.endswith(ANNOTATED)]
    if not files:
        raise KeimaError(f"{games} holds no .sgf file.")
    return {file: ((out or games) / file.relative_to(games)).with_suffix(".html") for file in files}


@dataclass(frozen=True)
class _Reviewer:
    spec_for: "Callable[[int | None], PlayerSpec]"
    most_mistakes: int
    rules: "Rules"

    def review(self, file: "GameFile", number: int, target: ReviewFiles) -> None:
        """Review one game of a file, and write its page and its annotated SGF file."""
        from keima.base.progress import progress
        from keima.go.game_file import parse_game
        from keima.go.sgf_tree import read_tree, write_tree
        from keima.players.analysis.annotation import annotated
        from keima.players.analysis.positions import Analyser
        from keima.players.analysis.review import review_game
        from keima.stages.report.review import render_review

        name = f"game {number + 1} of {target.game}" if len(file.games) > 1 else str(target.game)
        state, record = parse_game(file.games[number], self.rules, name)
        if not state.moves:
            raise KeimaError(f"There is no move to review in {name}.")
        tree, spec, shown = read_tree(file.games[number]), self.spec_for(state.size), 0
        with progress("reviewing", 100) as advance:
            for found in review_game(Analyser.of(spec, state.size), state):
                advance(int(found.progress * 100) - shown)
                shown = int(found.progress * 100)
        largest = replace(found, mistakes=found.mistakes[: self.most_mistakes])
        sgf = write_tree(annotated(tree, largest, state.size), file.guess)
        reviewer = f"{spec.name}, with the model {spec.model.name}" if spec.model else spec.name
        stamp = target.stamp(sgf)
        target.write(
            render_review(state, record, largest, reviewer, len(found.mistakes), stamp), sgf
        )
        print(f"Review: {target.page.absolute()}\nAnnotated game: {target.sgf.absolute()}")
