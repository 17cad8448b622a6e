"""keima bench."""

from pathlib import Path
from typing import Annotated

import typer


def bench(
    games: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="19x19 games to encode and learn from; repeatable."),
    ] = None,
    rollout: Annotated[
        Path | None, typer.Option(help="A rollout model. Default: one fitted briefly, first.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.01, help="For each figure.")] = 3.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Time the hot loops on one core. With no games, the starter games teach the patterns."""
    from keima.cli import timings
    from keima.cli.tables import print_figures
    from keima.data.scratch import open_games
    from keima.data.starter import starter_archive
    from keima.networks.rollout import RolloutPolicy

    policy = RolloutPolicy.load(rollout) if rollout else None
    with open_games(games or [starter_archive()], 19 if games else None) as (store, scratch):
        policy = policy or timings.fit_briefly(store, scratch)
        if store.size != 19:
            store = timings.stand_in_games(policy, scratch / "stand-in")
        figures = {"planes_per_second": timings.planes_per_second(store, scratch / "19", seconds)}
    for size in (19, 9):
        rate, length = timings.rollouts_per_second(policy, size, seconds)
        figures |= {f"rollouts_per_second_{size}": rate, f"mean_rollout_length_{size}": length}
    print_figures(figures, as_json)
