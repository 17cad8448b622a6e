"""Downloading the archives of games from the KGS Go server that u-go.net publishes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urljoin

import requests
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from keima.base.errors import KeimaError
from keima.base.progress import progress
from keima.data.archives import Source, sgf_files

# The page has no checksums, but each name says how many games the archive holds.
_LINK = re.compile(r"""href=["']((?:[^"']*/)?(KGS-(\d{4}(?:_\d\d)?)-19-(\d+)-\.tar\.gz))["']""")
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Archive:
    url: str
    name: str
    period: str
    """The year or month that the archive covers, such as 2015 or 2016_01."""
    games: int


def list_archives(page: str, base_url: str) -> list[Archive]:
    """Return the .tar.gz archives that the download page links to, oldest first."""
    archives = {
        name: Archive(urljoin(base_url, link), name, period, int(games))
        for link, name, period, games in _LINK.findall(page)
    }
    return sorted(archives.values(), key=lambda archive: archive.period)


def download(out: Path, page_url: str, periods: Sequence[str] = ()) -> list[Path]:
    """Download the archives of KGS games that `page_url` links to into `out`. Return their paths.

    `periods` chooses years or months, such as "2015" or "2016_01". With none, every archive is
    downloaded. An archive that is already complete is kept, and a partial download is resumed.
    """
    with requests.Session() as session:
        with _errors(page_url, "Check --url."):
            page = session.get(page_url, timeout=_TIMEOUT_SECONDS)
            page.raise_for_status()
        archives = list_archives(page.text, page.url)
        if not archives:
            raise KeimaError(f"{page_url} links no KGS archive. Check --url.")
        for period in periods:
            if not any(archive.period.startswith(period) for archive in archives):
                span = f"{archives[0].period} to {archives[-1].period}"
                raise KeimaError(f"There is no archive for {period}. The page has {span}.")
        wanted = [a for a in archives if a.period.startswith(tuple(periods) or "")]

        out.mkdir(parents=True, exist_ok=True)
        with progress("downloading", sum(archive.games for archive in wanted)) as advance:
            for archive in wanted:
                target = out / archive.name
                if not (target.exists() and _is_complete(target, archive)):
                    with _errors(archive.url, "Run the command again to resume."):
                        _fetch(session, archive, target)
                advance(archive.games)
    return [out / archive.name for archive in wanted]


@retry(
    retry=retry_if_exception_type((requests.RequestException, KeimaError)),
    stop=stop_after_attempt(3),
    reraise=True,
)
def _fetch(session: requests.Session, archive: Archive, target: Path) -> None:
    part = target.with_name(target.name + ".part")
    held = part.stat().st_size if part.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    with session.get(archive.url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as reply:
        if not (held and reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
            reply.raise_for_status()
            resumed = reply.status_code == HTTPStatus.PARTIAL_CONTENT
            with part.open("ab" if resumed else "wb") as file:
                file.writelines(reply.iter_content(1 << 14))
    if not _is_complete(part, archive):
        part.unlink()
        raise KeimaError(f"{archive.url} is not a whole archive of {archive.games} games.")
    part.replace(target)


def _is_complete(path: Path, archive: Archive) -> bool:
    try:
        return sum(1 for _ in sgf_files(Source(archive.name, path))) == archive.games
    except KeimaError:
        return False


@contextmanager
def _errors(url: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except requests.RequestException as fault:
        cause = "not a web address" if isinstance(fault, ValueError) else "the connection failed"
        if fault.response is not None:
            cause = f"HTTP {fault.response.status_code}"
        raise KeimaError(f"Cannot fetch {url} ({cause}). {remedy}") from None
