"""Decoding of game records whose CA (character set) property may be wrong or missing.

A statistical detector of encodings is not used. A game has too few non-ASCII bytes for one, so it
would garble results and ranks.
"""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from keima.base.errors import KeimaError
from keima.go.server_records import as_sgf
from keima.go.sgf_syntax import main_lines
from keima.go.sgf_values import standard_result

_CHARSET = re.compile(rb"(?:CA\s*\[\s*|\nLang=)([\w-]{1,30})\s*[\]\n]")
# Python has codecs that are not character sets, such as punycode and unicode_escape.
_CHARSETS = re.compile(r"big5|cp|euc|gb|iso8859|johab|koi8|mac|shift_jis|tis|utf-8$")
# A file that names a national standard really uses the superset of it that Windows defines.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}
_GAMES_TO_SCORE = 1_000
_LATIN = "iso8859-1"
_GUESSES = ("euc_kr", "gb2312", _LATIN, "cp932", "gb18030", "cp949")


class Decoded(NamedTuple):
    sgf: str
    guess: str = ""
    """The encoding in which the file was read, if it was only guessed, and otherwise "".

    Latin-1 always counts as a guess, since programs declare it whatever the text is.
    """


def decode(content: bytes, encoding: str | None = None) -> Decoded:
    """Convert the bytes of a game record to SGF text.

    UTF-16 or UTF-8 is used if it fits, and otherwise the `encoding` that the user has named, if
    that fits. Failing those, several are tried, and the one whose text parses best is chosen.
    """
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return Decoded(as_sgf(content.decode("utf-16", "replace")))
    for order in ("utf-16-le", "utf-16-be"):
        if content.startswith("(;".encode(order)):
            return Decoded(content.decode(order, "replace"))
    for charset in ["utf-8-sig", *([charset_named(encoding)] if encoding else [])]:
        with suppress(UnicodeDecodeError):
            return Decoded(as_sgf(content.decode(charset)))
    return max(_decodings(content), key=lambda each: _score(each.sgf))


def charset_named(name: str) -> str:
    """Return Python's codec for a character set, or raise KeimaError if there is no such set."""
    with suppress(LookupError, ValueError):
        if _CHARSETS.match(codec := codecs.lookup(name).name):
            return _SUPERSETS.get(codec, codec)
    raise KeimaError(f"There is no encoding {name!r:.40}. Name one such as gbk, big5 or euc-jp.")


def _decodings(content: bytes) -> Iterator[Decoded]:
    if declared := _CHARSET.search(content):
        with suppress(KeimaError, ValueError):
            charset = charset_named(declared[1].decode())
            yield Decoded(as_sgf(content.decode(charset)), charset if charset == _LATIN else "")
    for charset in _GUESSES:
        with suppress(ValueError):
            text = content.decode(charset)
            is_plausible = charset != "euc_kr" or not re.search(r"[^\0-\x7f가-힣]", text)
            if is_plausible and text.encode(charset) == content:
                yield Decoded(as_sgf(text), charset)


def _score(text: str) -> tuple[int, int, bool]:
    """Rate one decoding of an SGF file by how much of it parses. A higher tuple is better.

    The tuple has the number of games without errors, the number of moves, properties and results
    recognised, and whether the text is free of the signs of a character that was split in two.

    A wrong decoding can merge a bracket into a multi-byte character, or split a backslash off one.
    Either hides the next property or move.
    """
    games = parts = results = 0
    for line in islice(main_lines(text), _GAMES_TO_SCORE):
        games += not line.fault
        parts += len(line.moves) + len(line.properties) + len(line.setup[0])
        results += standard_result(line.text("RE")) != line.text("RE")
    return (
        games,
        parts + results,
        not re.search(r"[\x80-\x9f]|[\xa0-\xff\uff61-\uff9f][\\\[]", text),
    )
