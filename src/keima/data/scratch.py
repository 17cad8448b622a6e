"""Games in any form as a store, for as long as one measurement takes."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from keima.base.settings import Resources
from keima.data.ingest import ingest
from keima.data.settings import IngestSettings
from keima.data.store import MANIFEST, GameStore


@contextmanager
def open_games(paths: Sequence[Path], size: int | None) -> Iterator[tuple[GameStore, Path]]:
    """A store of the games at `paths`, which may be one already, and a scratch folder."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        stores = [f for f in (paths[0], paths[0] / "games") if (f / MANIFEST).exists()]
        if len(paths) > 1 or not stores:
            ingest(paths, scratch, IngestSettings(size=size), Resources().core_count())
            stores = [scratch / "games"]
        yield GameStore(stores[0]), scratch
