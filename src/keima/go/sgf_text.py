"""Decoding of SGF files whose CA (character set) property may be wrong or missing.

A statistical detector of encodings is not used. A game has too few non-ASCII bytes for one, so it
would garble results and ranks.
"""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from keima.go.sgf_syntax import main_lines
from keima.go.sgf_values import standard_result

_CHARSET = re.compile(rb"CA\s*\[\s*([\w-]{1,30})\s*\]")
# Python has codecs that are not character sets, such as punycode and unicode_escape.
_CHARSETS = re.compile(r"big5|cp|euc|gb|iso8859|johab|koi8|mac|shift_jis|tis")
# A file that names a national standard really uses the superset of it that Windows defines.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}
_GAMES_TO_SCORE = 1_000
_GUESSES = ("euc_kr", "gb2312", "latin-1", "cp932", "gb18030", "cp949")


def decode(content: bytes) -> str:
    """Convert an SGF file's bytes to text.

    UTF-16 or UTF-8 is used if it fits. Otherwise several encodings are tried, and the one whose
    text parses best as SGF is chosen.
    """
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    for order in ("utf-16-le", "utf-16-be"):
        if content.startswith("(;".encode(order)):
            return content.decode(order, "replace")
    with suppress(UnicodeDecodeError):
        return content.decode("utf-8-sig")
    return max(_decodings(content), key=_score)


def _decodings(content: bytes) -> Iterator[str]:
    for charset in (*_declared(content), *_GUESSES):
        with suppress(LookupError, ValueError):
            text = content.decode(charset)
            if charset != "euc_kr" or not re.search(r"[^\0-\x7f가-힣]", text):
                yield text


def _declared(content: bytes) -> list[str]:
    with suppress(LookupError):
        if found := _CHARSET.search(content):
            name = codecs.lookup(found[1].decode()).name
            return [_SUPERSETS.get(name, name)] if _CHARSETS.match(name) else []
    return []


def _score(text: str) -> tuple[int, int, bool]:
    """Rate one decoding of an SGF file by how much of it parses. A higher tuple is better.

    The tuple has the number of games without errors, the number of moves, properties and results
    recognised, and whether the text is free of the control characters U+0080 to U+009F.

    A wrong decoding can merge a bracket into a multi-byte character, or split a backslash off one.
    Either hides the next property or move.
    """
    games = parts = results = 0
    for line in islice(main_lines(text), _GAMES_TO_SCORE):
        games += not line.fault
        parts += len(line.moves) + len(line.properties) + len(line.setup[0])
        results += standard_result(line.text("RE")) != line.text("RE")
    return games, parts + results, not re.search(r"[\x80-\x9f]", text)
