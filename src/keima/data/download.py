"""Fetches the KGS archives that u-go.net publishes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urljoin

import requests

from keima.base.errors import KeimaError
from keima.base.progress import note, progress
from keima.data.archives import Source, sgf_files

# The page has no checksums, but each name says how many games the archive holds.
_LINK = re.compile(r"""href=["']((?:[^"']*/)?(KGS-(\d{4}(?:_\d\d)?)-19-(\d+)-\.tar\.gz))["']""")
_ATTEMPTS = 3
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Archive:
    url: str
    name: str
    period: str
    """2015, or 2016_01"""
    games: int


def list_archives(page: str, base_url: str) -> list[Archive]:
    """The .tar.gz archives that the download page links, oldest first."""
    archives = {
        name: Archive(urljoin(base_url, link), name, period, int(games))
        for link, name, period, games in _LINK.findall(page)
    }
    return sorted(archives.values(), key=lambda archive: archive.period)


def download(out: Path, page_url: str, periods: Sequence[str] = ()) -> list[Path]:
    """Fetch the archives whose period starts with one of `periods`, or all, into `out`.

    A whole archive is kept, and a part of one is continued.
    """
    with requests.Session() as session:
        try:
            page = session.get(page_url, timeout=_TIMEOUT_SECONDS)
            page.raise_for_status()
        except requests.RequestException as fault:
            raise KeimaError(f"Cannot read {page_url} ({_cause(fault)}). Check --url.") from None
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
                _fetch(session, archive, out / archive.name)
                advance(archive.games)
    return [out / archive.name for archive in wanted]


def _fetch(session: requests.Session, archive: Archive, target: Path) -> None:
    if target.exists():
        if _is_whole(target, archive):
            return
        note(f"{target} is damaged; fetching it again.")
    part = target.with_name(target.name + ".part")
    for _ in range(_ATTEMPTS):
        try:
            _continue(session, archive.url, part)
        except requests.RequestException as fault:
            cause = _cause(fault)
            continue
        if _is_whole(part, archive):
            part.replace(target)
            return
        part.unlink()
        cause = f"it is not a whole archive of {archive.games} games"
    raise KeimaError(f"Cannot fetch {archive.url} ({cause}). Run the command again to resume.")


def _continue(session: requests.Session, url: str, part: Path) -> None:
    held = part.stat().st_size if part.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    with session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if held and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        response.raise_for_status()
        resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
        with part.open("ab" if resumed else "wb") as file:
            for chunk in response.iter_content(1 << 14):
                file.write(chunk)


def _is_whole(path: Path, archive: Archive) -> bool:
    try:
        return sum(1 for _ in sgf_files(Source(archive.name, path))) == archive.games
    except KeimaError:
        return False


def _cause(fault: requests.RequestException) -> str:
    if fault.response is not None:
        return f"HTTP {fault.response.status_code}"
    return "not a web address" if isinstance(fault, ValueError) else "the connection failed"
