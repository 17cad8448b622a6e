"""Choosing the files that a game's review is written to, so that nothing of the user's is replaced.

A review's page ends with a stamp. That names the game, and has a digest of the annotated SGF file
that was written with the page. A later review replaces only a page with the same game's stamp, and
an SGF file that still has that digest. Otherwise it takes the next free name, such as `a-2.html`.
"""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

from keima.base.files import atomic_write, digest, write_text

ANNOTATED = ".review.sgf"

_STAMP = "Keima review of {game}, annotated as {sgf}"


@dataclass(frozen=True)
class ReviewFiles:
    game: Path
    number: int
    """The place of the game in its file, from 0."""
    page: Path
    sgf: Path

    @classmethod
    def choose(cls, game: Path, number: int, wanted: Path, is_named: bool) -> Self:
        """Return the files for a game's review, whose page should be `wanted` if that is free.

        If `is_named`, the user has asked for that very page, and it is replaced whatever it holds.
        """
        if number:
            wanted, is_named = wanted.with_stem(f"{wanted.stem}-game-{number + 1}"), False
        page = next(
            each
            for each in _numbered(wanted, wanted.suffix)
            if is_named or not each.exists() or _read_stamp(each)[0] == digest([game.name, number])
        )
        sgf = next(
            each
            for each in _numbered(page, ANNOTATED)
            if not each.exists() or (_is_unchanged(each, page) and not each.samefile(game))
        )
        return cls(game, number, page, sgf)

    def stamp(self, sgf: bytes) -> str:
        return _STAMP.format(game=digest([self.game.name, self.number]), sgf=_digest(sgf))

    def write(self, page: str, sgf: bytes) -> None:
        with atomic_write(self.sgf) as draft:
            draft.write_bytes(sgf)
            write_text(self.page, page)


def _numbered(first: Path, suffix: str) -> Iterator[Path]:
    yield first.with_name(first.stem + suffix)
    for number in count(2):
        yield first.with_name(f"{first.stem}-{number}{suffix}")


def _read_stamp(page: Path) -> tuple[str, str]:
    """Return the two digests in a page's stamp, which are empty if it has none."""
    pattern = "<!-- " + _STAMP.format(game=r"(\w+)", sgf=r"(\w+)")
    found = re.search(pattern.encode(), page.read_bytes()) if page.is_file() else None
    return (found[1].decode(), found[2].decode()) if found else ("", "")


def _is_unchanged(sgf: Path, page: Path) -> bool:
    return sgf.is_file() and _digest(sgf.read_bytes()) == _read_stamp(page)[1]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
