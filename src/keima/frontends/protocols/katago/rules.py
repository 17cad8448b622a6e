"""Converting rule sets of Go to and from KataGo's notation.

Whichever rule set is named, Keima's ko rule is positional superko.
"""

from typing import Any

from keima.go.scoring import ALLOW_SUICIDE, Rules, rules_named

_BONUSES = {"chinese": "N", "ing": "N", "aga": "N-1"}
_VARIANTS = {"chinese-ogs": "chinese", "chinese-kgs": "chinese", "bga": "aga", "french": "aga"}


def describe_rules(rules: Rules) -> dict[str, Any]:
    is_territory = rules == "japanese"
    return {
        "friendlyPassOk": rules not in ("japanese", "tromp-taylor"),
        "hasButton": False,
        "ko": "POSITIONAL",
        "scoring": "TERRITORY" if is_territory else "AREA",
        "suicide": rules in ALLOW_SUICIDE,
        "tax": "SEKI" if is_territory else "NONE",
        "whiteHandicapBonus": _BONUSES.get(rules, "0"),
    }


def read_rules(given: object) -> Rules:
    """Return the Keima rule set for rules that are given in KataGo's notation.

    `given` is either a name, such as `chinese`, or a dictionary of KataGo's rule parameters, for
    which the closest rule set is returned. Raise ValueError for anything else.
    """
    if isinstance(given, dict) and given.get("tax") != "ALL":
        if given.get("scoring") == "TERRITORY":
            return "japanese"
        bonus, suicide = given.get("whiteHandicapBonus"), given.get("suicide")
        if bonus in ("N", "N-1"):
            return "aga" if bonus == "N-1" else "ing" if suicide else "chinese"
        return "new-zealand" if given.get("friendlyPassOk") else "tromp-taylor"
    if isinstance(given, str):
        name = given.lower().replace("_", "-")
        if rules := rules_named(_VARIANTS.get(name, name)):
            return rules
    raise ValueError(f"Could not parse rules: {given!s:.80}")
