"""keima review."""

from pathlib import Path
from typing import Annotated

import typer

from keima.base.errors import KeimaError
from keima.cli.options import RulesName


def review(
    game: Annotated[Path, typer.Argument(help="An SGF file. Its main line is reviewed.")],
    player: Annotated[
        str, typer.Option(help="Who reviews, and with what budget.")
    ] = "alphago,sims=400",
    mistakes: Annotated[int, typer.Option(min=0, help="How many to show.")] = 6,
    rules: Annotated[RulesName, typer.Option(help="If the file names none.")] = RulesName.chinese,
    out: Annotated[Path | None, typer.Option(help="Default: GAME.html, beside the game.")] = None,
) -> None:
    """Write a page with a game's win-rate graph and its largest mistakes."""
    from contextlib import closing

    from keima.base.files import atomic_write
    from keima.base.settings import Resources
    from keima.engine.go_bot import GoBot
    from keima.engine.parsing import parse_player
    from keima.engine.review import review_game
    from keima.go.match_state import load_game
    from keima.report.review import render_review

    state, record = load_game(game, rules.value)
    out = out or game.with_suffix(".html")
    if out.suffix not in (".html", ".htm") or out == game:
        raise KeimaError(f"A review is a web page. Name a .html file for --out, not {out}.")
    if not state.moves:
        raise KeimaError(f"{game} has no move to review.")
    spec = parse_player(player, Resources().core_count(), state.size)
    with closing(spec.start()) as engine:
        if not isinstance(engine, GoBot) or engine.settings.sims == 0:
            raise KeimaError("Only a player that searches can review. Name alphago, zero or uct.")
        engine.check_size(state.size)
        steps = review_game(engine, state)
    with atomic_write(out) as draft:
        draft.write_text(render_review(record, steps, mistakes, spec.name), encoding="utf-8")
    print(f"Review: {out.absolute()}")
