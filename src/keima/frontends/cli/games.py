"""The commands `keima download` and `keima ingest`."""

import datetime
from pathlib import Path
from typing import Annotated

import typer

from keima.base.errors import KeimaError
from keima.frontends.cli.options import GameFilters, parse_filters


def download(
    out: Annotated[Path, typer.Option(help="The folder to fetch into.")],
    period: Annotated[
        list[str] | None,
        typer.Option(metavar="WHEN", help="Only a year (2018) or month (2019_01); repeatable."),
    ] = None,
    url: Annotated[str, typer.Option(help="The download page.")] = "https://u-go.net/gamerecords/",
) -> None:
    """Download the archives of games from the KGS Go server. Run it again to resume."""
    from keima.data.download import download as fetch

    print(f"{len(fetch(out, url, period or ()))} archives are in {out}.")


def ingest(
    paths: Annotated[list[Path], typer.Argument(help="Archives, SGF files or folders.")],
    out: Annotated[
        Path, typer.Option(help="The folder to write. An earlier ingest's output is replaced.")
    ],
    size: Annotated[
        int | None,
        typer.Option(min=5, max=19, help="The board size. Default: the most common one."),
    ] = None,
    test_archive: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="Put matching archives in the test split; repeatable."
        ),
    ] = None,
    test_from: Annotated[
        datetime.datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="Put games from this date on in the test split."),
    ] = None,
    filters: GameFilters = None,
) -> None:
    """Convert SGF games into a game store for training, and list the games that were dropped.

    A game store is a folder of games in Keima's own format, divided into training, validation and
    test splits.
    """
    from keima.base.files import atomic_write, remove, write_json
    from keima.base.settings import Resources
    from keima.data.archives import describe_skipped
    from keima.data.ingest import ingest as read
    from keima.data.report import ACCOUNTS
    from keima.data.settings import IngestSettings

    if out.is_file() or (out.exists() and not _is_replaceable(out)):
        raise KeimaError(f"{out} already holds other files. Name a new folder for --out.")
    settings = IngestSettings(
        size=size,
        test_archives=tuple(test_archive or ()),
        test_from=test_from.date() if test_from else None,
        filters=parse_filters(filters),
    )
    with atomic_write(out.resolve()) as draft:
        draft.mkdir()
        metrics = read(paths, draft, settings, Resources().core_count())
        write_json(draft / "metrics.json", metrics)
        remove(out.resolve())
    print(
        f"Kept {metrics['games_kept']:,} of {metrics['games_read']:,} games, "
        f"with {metrics['positions']:,} positions, in {out / 'games'}."
    )
    if dropped := ", ".join(f"{reason} ({n:,})" for reason, n in metrics["rejected"].items()):
        print(f"Dropped: {dropped}. {out / 'rejected.csv'} lists them.")
    if metrics["accounts"]:
        print(
            f"The commonest of {metrics['accounts']:,} accounts plays in "
            f"{metrics['top_account_share']:.0%} of the games. {out / ACCOUNTS} lists them."
        )
    if "skipped" in metrics:
        print(describe_skipped(metrics["skipped"]))


def _is_replaceable(out: Path) -> bool:
    """Return whether the folder is empty, or holds only what an earlier `keima ingest` wrote."""
    from keima.data.report import FILES
    from keima.data.store import MANIFEST

    names = {child.name for child in out.iterdir()}
    is_ingested = names - set(FILES) == {"games", "rejected.csv", "metrics.json"}
    return not names or (is_ingested and (out / "games" / MANIFEST).exists())
