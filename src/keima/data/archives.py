"""SGF files, streamed out of archives and folders. Nothing is unpacked to disk."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from keima.base.errors import KeimaError

_TARS = (".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".tar")
_SUFFIXES = (".sgf", ".zip", *_TARS)
_FAULTS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError)


@dataclass(frozen=True)
class Source:
    """An archive or a single SGF file."""

    name: str
    """Its path below the folder that the user gave: the same on every machine."""
    path: Path


def find_sources(paths: Sequence[Path]) -> list[Source]:
    """The archives and SGF files at or under `paths`, in a fixed order."""
    sources = []
    for path in paths:
        if path.is_dir():
            named = {file.relative_to(path).as_posix(): file for file in path.rglob("*")}
            found = [
                Source(name, file)
                for name, file in sorted(named.items())
                if _is_wanted(name, _SUFFIXES) and file.is_file()
            ]
            if not found:
                raise KeimaError(f"{path} holds no .sgf, .zip, .tar.gz or .tar.bz2 file.")
            sources += found
        elif not path.exists():
            raise KeimaError(f"{path} does not exist. Check the path.")
        elif not path.name.lower().endswith(_SUFFIXES):
            raise KeimaError(f"{path} is not a .sgf, .zip, .tar.gz or .tar.bz2 file.")
        else:
            sources.append(Source(path.name, path))
    return sources


def sgf_files(
    source: Source, advance: Callable[[int], None] = lambda _: None
) -> Iterator[tuple[str, bytes]]:
    """(name, content) of each SGF file. `advance` hears of the source's bytes as they are read."""
    suffix = source.name.lower()
    with source.path.open("rb") as file:
        if suffix.endswith(".sgf"):
            yield _printable(source.name), file.read()
            advance(file.tell())
            return
        reported = 0
        try:
            for name, content in (_zip_members if suffix.endswith(".zip") else _tar_members)(file):
                yield _printable(f"{source.name}/{name}"), content
                advance(max(file.tell() - reported, 0))
                reported = max(file.tell(), reported)
        except (*_FAULTS, RuntimeError) as fault:  # zipfile's error for an encrypted member
            raise KeimaError(
                f"{source.path} is a broken archive ({str(fault).splitlines()[0].rstrip(':')}). "
                "Fetch it again or leave it out."
            ) from None
        advance(source.path.stat().st_size - reported)


def _tar_members(file: BinaryIO) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=file) as archive:
        for member in archive:
            if member.isfile() and _is_wanted(member.name, (".sgf",)):
                content = archive.extractfile(member)
                assert content is not None
                yield member.name, content.read()
        # tarfile takes a cut or damaged header for the end. A whole archive has only zeros left,
        # and reading them to the last makes the decompressor check its sum.
        assert archive.fileobj is not None
        rest = archive.fileobj.read(1 << 24)
        if not rest or any(rest):
            raise tarfile.ReadError("its end is missing or damaged")


def _zip_members(file: BinaryIO) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if not member.is_dir() and _is_wanted(member.filename, (".sgf",)):
                yield member.filename, archive.read(member)


def _is_wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    """macOS leaves a `._` file of metadata beside each real one."""
    return name.lower().endswith(suffixes) and not PurePosixPath(name).name.startswith("._")


def _printable(name: str) -> str:
    return name.encode("utf-8", "backslashreplace").decode()
