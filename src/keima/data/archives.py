"""Reading SGF files one at a time out of archives and folders.

Archives are not extracted: no file inside one is ever written to disk under its own name.
"""

import bz2
import copy
import errno
import gzip
import io
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from keima.base.errors import KeimaError
from keima.base.files import LITTER
from keima.go.game_file import GAME_SUFFIXES
from keima.go.sgf import MOST_BYTES

ADDED = "added-games"
"""The name of the subfolder for games that were added to a data set after it was first used.

These games never join the test split.
"""

_COMPRESSED: dict[str, Any] = {".sgf.gz": gzip.open, ".sgf.bz2": bz2.open, ".sgf.xz": lzma.open}
_ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".tar")
_SUFFIXES = (*GAME_SUFFIXES, *_COMPRESSED, *_ARCHIVES)
_USUAL_BYTES = 1 << 16
_KINDS = ".sgf, .gib, .ngf, .ugf, .zip, .tar.gz, .tar.bz2 or .tar.xz"
_MOST_DEPTH = 3
_MOST_RATIO, _LEAST_ROOM = 200, 1 << 30
_LONGEST_HEADER, _LONGEST_NAME = 1 << 20, 1_000
_LONG_HEADERS = (b"L", b"K", b"x", b"g", b"X")  # the type flags of GNU long names and pax headers
_FAULTS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError)


@dataclass(frozen=True)
class Source:
    """An input file of games: an archive, or a single SGF file."""

    name: str
    """The file's path within the input folder, which is therefore the same on every machine."""
    path: Path

    @property
    def is_added(self) -> bool:
        return self.name.startswith(f"{ADDED}/")

    @property
    def addition(self) -> int:
        """The number of the later batch of games that this file belongs to, or 0 if it is original.

        Games that are added to an existing data set go in `added-games/1`, `added-games/2`, etc.
        """
        if numbered := re.match(rf"{ADDED}/([1-9][0-9]*)/", self.name):
            return int(numbered[1])
        return 1 if self.is_added else 0

    @property
    def archive(self) -> str:
        """The name under which reports count this file's games.

        It is the file's own name if the file is an archive, and its folder's if it is an SGF file.
        """
        is_archive = self.name.lower().endswith(_ARCHIVES)
        return _as_utf8(self.name if is_archive else f"{PurePosixPath(self.name).parent}/")


def find_sources(paths: Sequence[Path], skipped: Counter[str] | None = None) -> list[Source]:
    """Return the archives and SGF files at or under `paths`, in a fixed order.

    Files of other types are ignored. If `skipped` is given, they are counted in it by suffix.
    """
    sources = []
    for path in paths:
        if path.is_dir():
            named = {file.relative_to(path).as_posix(): file for file in _files_under(path)}
            found = [
                Source(name, file)
                for name, file in sorted(named.items())
                if _is_wanted(name, file.is_file(), skipped)
            ]
            if not found:
                raise KeimaError(f"{path} holds no {_KINDS} file.")
            sources += found
        elif not path.exists():
            raise KeimaError(f"{path} does not exist. Check the path.")
        elif not path.name.lower().endswith(_SUFFIXES):
            raise KeimaError(f"{path} is not a {_KINDS} file.")
        else:
            sources.append(Source(path.name, path))
    return sources


def _files_under(top: Path) -> Iterator[Path]:
    """Yield every file under a folder, following links and listing each folder only once."""

    def refuse(error: OSError) -> None:
        raise error

    seen = set()
    for folder, below, names in os.walk(top, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            below.clear()
            continue
        seen.add(real)
        below.sort()
        yield from (Path(folder, name) for name in names)


def describe_skipped(skipped: Mapping[str, int]) -> str:
    counts = ", ".join(f"{suffix} ({count:,})" for suffix, count in skipped.items())
    return f"Files that are not read, by suffix: {counts}."


def sgf_files(
    source: Source,
    advance: Callable[[int], None] = lambda _: None,
    skipped: Counter[str] | None = None,
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each SGF file in `source`, an archive or a single SGF file.

    `advance` is for a progress bar: it is called with the number of bytes read since its last call.
    Files of other types are counted in `skipped`, by suffix.
    """
    size, reported = source.path.stat().st_size, 0
    with source.path.open("rb") as file:
        try:
            for name, content in _Unpacker(size, skipped).files(source.name, file, depth=0):
                yield _as_utf8(name), content
                advance(max(file.tell() - reported, 0))
                reported = max(file.tell(), reported)
        except _LimitError as limit:
            raise KeimaError(
                f"{source.path} {limit}. Unpack it yourself, or leave it out."
            ) from None
        except MemoryError:  # an xz header may ask for a dictionary of 4 GB
            raise KeimaError(
                f"{source.path} needs too much memory. Unpack it yourself, or leave it out."
            ) from None
        # zipfile raises the last three for an encrypted member, a bad name and a bad offset.
        except (*_FAULTS, RuntimeError, ValueError, OverflowError) as fault:
            if isinstance(fault, OSError) and fault.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            cause = (str(fault) or "it ends early").splitlines()[0].rstrip(":")
            raise KeimaError(
                f"{source.path} is a broken archive ({cause}). Fetch it again or leave it out."
            ) from None
    advance(size - reported)


def _as_utf8(name: str) -> str:
    return name.encode("utf-8", "backslashreplace").decode()


class _LimitError(Exception):
    """Raised when an archive exceeds a safety limit, such as on its unpacked size or its nesting.

    The message completes a sentence that starts with the archive's name.
    """


class _Member(tarfile.TarInfo):
    """A tar entry that raises an error if its extended header (a long name or pax data) is huge.

    `tarfile` would otherwise read the whole header into memory.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "type" and value in _LONG_HEADERS and self.size > _LONGEST_HEADER:
            raise _LimitError(f"has a header of over {_LONGEST_HEADER >> 20} MB")
        super().__setattr__(name, value)


class _Unpacker:
    """A reader of the SGF files in one archive, which raises an error if it unpacks to too much.

    Files that are skipped count towards the size limit too, since passing them takes time.
    """

    def __init__(self, packed: int, skipped: Counter[str] | None) -> None:
        self._room, self._skipped = max(packed * _MOST_RATIO, _LEAST_ROOM), skipped

    def files(self, name: str, file: IO[bytes], depth: int) -> Iterator[tuple[str, bytes]]:
        if depth and len(name) > _LONGEST_NAME:  # every game in the file would store the name
            raise _LimitError(f"has a name of over {_LONGEST_NAME:,} characters")
        if name.lower().endswith(GAME_SUFFIXES):
            yield name, _read_sgf(file)
            return
        for suffix, decompressed in _COMPRESSED.items():
            if name.lower().endswith(suffix):
                with decompressed(file) as plain:
                    self._count(len(text := _read_sgf(plain)))
                yield name, text
                return
        if depth == _MOST_DEPTH:
            raise _LimitError(f"has archives more than {_MOST_DEPTH} deep")
        members = self._zip_members if name.lower().endswith(".zip") else self._tar_members
        with _seekable(file) if depth else nullcontext(file) as archive:
            for member, content in members(archive):
                yield from self.files(f"{name}/{member}", content, depth + 1)

    def _count(self, size: int) -> None:
        self._room -= size + tarfile.BLOCKSIZE
        if self._room < 0:
            raise _LimitError(f"unpacks to over {_MOST_RATIO} times its size")

    def _tar_members(self, file: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
        with tarfile.open(fileobj=file, tarinfo=_Member) as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # tarfile keeps them all
                self._count(member.size)
                if not member.isdir() and _is_wanted(member.name, member.isfile(), self._skipped):
                    content = archive.extractfile(member)
                    assert content is not None
                    yield member.name, content
            # tarfile treats a truncated or damaged header as the end. A complete archive has only
            # zeros left, and reading them makes the decompressor verify its checksum.
            assert archive.fileobj is not None
            rest = archive.fileobj.read(1 << 24)
            if not rest or any(rest):
                raise tarfile.ReadError("its end is missing or damaged")

    def _zip_members(self, file: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                self._count(member.file_size)
                name = member.filename
                if not name.endswith("/") and _is_wanted(name, True, self._skipped):
                    with _open_zip_member(archive, member) as content:
                        yield name, content


def _read_sgf(file: IO[bytes]) -> bytes:
    """Read an SGF file, but no more than `MOST_BYTES` + 1 bytes of it.

    The one extra byte lets the parser see that the file is over the size limit.
    """
    head = file.read(_USUAL_BYTES)  # `read(n)` allocates n bytes, so the first read is small
    return head if len(head) < _USUAL_BYTES else head + file.read(MOST_BYTES + 1 - _USUAL_BYTES)


def _open_zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """Open one file inside a zip archive for reading.

    `zipfile` puts no memory limit on bzip2 and LZMA data, so this function unpacks those itself.
    """
    if member.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        return archive.open(member)
    if max(member.file_size, member.compress_size) > MOST_BYTES:
        raise _LimitError(f"has a bzip2 or LZMA file of over {MOST_BYTES >> 20} MB")
    raw = copy.copy(member)
    raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
    del raw.CRC
    packed = archive.read(raw)
    if member.compress_type == zipfile.ZIP_BZIP2:
        content = bz2.BZ2Decompressor().decompress(packed, member.file_size)
    else:
        # Rebuild the member as an .lzma file. Its header has the LZMA settings, a dictionary size
        # no larger than the file, and an unknown length.
        alone = packed[4:5] + member.file_size.to_bytes(4, "little") + b"\xff" * 8 + packed[9:]
        content = lzma.LZMADecompressor(lzma.FORMAT_ALONE).decompress(alone, member.file_size)
    if zlib.crc32(content) != member.CRC:
        raise zipfile.BadZipFile(f"{member.filename!r} has a wrong checksum")
    return io.BytesIO(content)


@contextmanager
def _seekable(member: IO[bytes]) -> Iterator[IO[bytes]]:
    """Copy an archive that lies inside another archive to a temporary file, and yield that file.

    Seeking backwards in `member` itself would decompress it again from the start.
    """
    with tempfile.SpooledTemporaryFile(MOST_BYTES) as spool:
        shutil.copyfileobj(member, spool)
        spool.seek(0)
        yield spool


def _is_wanted(name: str, is_regular: bool, skipped: Counter[str] | None) -> bool:
    """Return whether this is a regular file whose suffix is that of an SGF file or an archive.

    Other files are counted in `skipped` by suffix, except for the metadata files of macOS.
    """
    file = PurePosixPath(name.lower())
    if file.name.startswith("._") or file.name == LITTER.lower():
        return False
    if is_regular and file.name.endswith(_SUFFIXES):
        return True
    if skipped is not None:
        suffix = file.suffix[1:] or "none"
        has_room = suffix in skipped or len(skipped) < 50
        skipped[suffix if has_room and re.fullmatch("[a-z0-9]{1,8}", suffix) else "other"] += 1
    return False
