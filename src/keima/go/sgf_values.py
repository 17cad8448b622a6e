"""Parsers of results, komi, ranks and dates, in the forms that people and servers write."""

import re
import unicodedata

_LONGEST_RESULT = 100
_COLOURS = {"B": r"black|[黑黒흑]", "W": r"white|[白백]"}
_DRAW = re.compile(r"0|draw|jigo|和棋?|持碁|ジゴ|引き?分け?|무승부|빅")
_WINS = re.compile(r"\b(wins?|won)\b|[胜勝승]")
_DOUBTS = re.compile(r"\bno|n't|los[et]|[负負输輸敗败对對無무패]")
_MANNERS = {
    "T": r"^to?\.?$|time|超[时時]|時間|시간",
    "F": r"^f\.?$|forfeit|default|illegal|dis(qual|conn)|不[战戰戦]|反則|犯[规規]|부전|반칙|기권",
    "R": r"^r$|resign|中[盘盤押]|불계",
}
# Fox writes komi in hundredths: of points, or of Chinese stones, which are two points each.
_KOMI = {komi * scale: komi for komi in (5.5, 6.5, 7.5) for scale in (100, 50, 0.5)}

_LONGEST_RANK = 60
_NUMERALS = "一二三四五六七八九"
_RANK = re.compile(
    r"(?<!\d)(\d\d?|[一二三四五六七八九十]{1,3}|[初초]|sho)(?:[.,]\d+|st|nd|rd|th)?[\s.-]*"
    r"(?:(?P<kyu>k(?:yu)?(?![a-z])|[级級급]|кю)|[段단]|дан"
    r"|(?:d|dan|a|ama|amateur|p|pro|professional)(?![a-z]))"
)
_AMATEUR = re.compile(r"ama|アマ|[业業][余餘]|아마")
_PROFESSIONAL = re.compile(
    r"^p\s*\d|(\d\s*p|pro|professional)(?![a-z])|プロ|[职職专專][业業]|프로|про"
)
_TITLES = re.compile(
    r"meijin|honinbo|kisei|judan|tengen|oza|gosei|名人|本因坊|棋[聖圣]|天元|王座|碁聖|[国國]手|국수|명인"
)


def standard_result(text: str) -> str:
    """Convert a result to SGF's standard form, such as B+R, W+T, B+F, W+3.5, B+ or 0.

    Text that names neither a draw nor a single winner is returned unchanged.
    """
    if len(text) > _LONGEST_RESULT:
        return text
    plain = unicodedata.normalize("NFKC", text).strip().lower()
    if _DRAW.fullmatch(plain):
        return "0"
    if standard := re.fullmatch(r"(b|w|black|white)\s*\+\s*(.*)", plain, re.DOTALL):
        winner, rest = standard[1][0].upper(), standard[2]
    else:
        named = [colour for colour, words in _COLOURS.items() if re.search(words, plain)]
        if len(named) != 1 or not _WINS.search(plain) or _DOUBTS.search(plain):
            return text
        winner, rest = named[0], plain
    manner = next((sign for sign, words in _MANNERS.items() if re.search(words, rest)), "")
    return f"{winner}+{manner or _margin(rest)}"


def _margin(text: str) -> str:
    """Return the winning margin in a game's result, in points and as text, such as "3.5".

    It is "" if the result has no margin, or counts it in stones, as Chinese records do.
    """
    found = re.search(r"(?:^|by )(\d+(?:[.,]\d+)?)(?: points?)?$|(\d+(?:\.\d+)?)\s*[目집]", text)
    half = 0.5 if re.search(r"[目집]\s*[半반]|[半반]\s*[目집]", text) else 0
    points = float((found[1] or found[2]).replace(",", ".")) if found else 0
    return f"{points + half:g}" if 0.01 <= points + half < 10_000 else ""


def read_komi(text: str) -> float | None:
    if words := re.fullmatch(r"(?:黒|コミ)?([0-9]{1,3})[目집](半|반)?", text):
        return int(words[1]) + (0.5 if words[2] else 0.0)
    if re.fullmatch("[04-9]5", text):  # komi in tenths of a point, such as 65
        return int(text) / 10
    if not re.fullmatch(r"[+-]?([0-9]++[.,]?[0-9]*+|[.,][0-9]++)", text):
        return None
    written = float(text.replace(",", "."))
    return _KOMI.get(written, written)


def rank_strength(text: str) -> int | None:
    """Return a rank as a number: 1 kyu is 0, 1 dan is 1, and 1 dan professional is 10.

    A dan rank in Chinese numerals, or a title, counts as professional unless it is marked as
    amateur. An unreadable rank gives None.
    """
    plain = unicodedata.normalize("NFKC", text[:_LONGEST_RANK]).strip().lower()
    if short := re.fullmatch(r"p\s*([1-9])", plain):
        return 9 + int(short[1])
    is_amateur = _AMATEUR.search(plain)
    if not (found := _RANK.search(plain)):
        return 18 if _TITLES.search(plain) and not is_amateur else None
    number = _rank_number(found[1])
    if found["kyu"]:
        return 1 - number
    is_professional = _PROFESSIONAL.search(plain) or not found[1].isdecimal()
    return number + 9 if is_professional and not is_amateur else number


def _rank_number(text: str) -> int:
    if text.isdecimal():
        return int(text)
    tens, ten, ones = text.rpartition("十")
    value = {numeral: number for number, numeral in enumerate(_NUMERALS, 1)}
    return 10 * value.get(tens, 1) + value.get(ones, 0) if ten else value.get(ones, 1)


def first_day(date: str) -> str:
    """Return the first day that an SGF date names, as YYYY-MM-DD, or "" if it names none.

    A missing month or day counts as 01.
    """
    parts = re.search(r"(\d{4})(?:[-/.年](\d\d?)(?:[-/.月](\d\d?))?)?", date)
    return f"{parts[1]}-{parts[2] or 1:0>2}-{parts[3] or 1:0>2}" if parts else ""


def result_kind(result: str) -> str:
    """Return how a game ended, given its SGF result, such as B+R.

    The answer is "points", "resignation", "time", "forfeit", "draw" or "unknown".
    """
    if result == "0":
        return "draw"
    kinds = {"R": "resignation", "T": "time", "F": "forfeit"}
    return kinds.get(result[2:], "points") if re.match(r"[BW]\+", result) else "unknown"
