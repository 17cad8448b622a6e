"""Converting rule sets of Go to and from KataGo's notation.

Whichever rule set is named, Keima's ko rule is positional superko.
"""

import re
from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from keima.go.scoring import ALLOW_SUICIDE, Rules, rules_named

HandicapBonus = Literal["0", "N-1", "N"]

_BONUSES: dict[Rules, HandicapBonus] = {"chinese": "N", "ing": "N", "aga": "N-1"}
_FRIENDLY = {"friendlyPassOk": True}
# The names that Keima lacks, or to which KataGo gives another meaning.
_NAMED: dict[str, dict[str, Any]] = {
    "chinese(ogs|kgs)": {"whiteHandicapBonus": "N", **_FRIENDLY},
    "bga|french": {"whiteHandicapBonus": "N-1", **_FRIENDLY},
    "agabutton": {"whiteHandicapBonus": "N-1", "hasButton": True, **_FRIENDLY},
    "ancientarea|stonescoring": {"tax": "ALL", **_FRIENDLY},
    "ancientterritory": {"scoring": "TERRITORY", "tax": "ALL"},
    "goe|ing": _FRIENDLY,
}
# One parameter of KataGo's compact notation, such as `koSIMPLEscoreTERRITORYtaxSEKIsui0`.
_COMPACT = re.compile(
    r"\s*(?:ko(?P<ko>[A-Z]+)|scor(?:e|ing)(?P<scoring>[A-Z]+)|tax(?P<tax>[A-Z]+)"
    r"|sui(?P<suicide>[01])|button(?P<hasButton>[01])|fpok(?P<friendlyPassOk>[01])"
    r"|whb(?P<whiteHandicapBonus>0|N-1|N))\s*"
)


class KataGoRules(BaseModel):
    """A rule set as KataGo's parameters. Those that are left out are as in Tromp-Taylor rules."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)

    friendly_pass_ok: bool = False
    has_button: bool = False
    ko: Literal["SIMPLE", "POSITIONAL", "SITUATIONAL", "SPIGHT"] = "POSITIONAL"
    scoring: Literal["AREA", "TERRITORY"] = Field(
        "AREA", validation_alias=AliasChoices("scoring", "score")
    )
    suicide: bool = True
    tax: Literal["NONE", "SEKI", "ALL"] | None = None
    """Which groups pay for their eyes. None means the usual choice for the scoring method."""
    white_handicap_bonus: HandicapBonus = "0"

    @classmethod
    def of(cls, rules: Rules) -> Self:
        is_territory = rules == "japanese"
        parameters = {
            "friendlyPassOk": rules not in ("japanese", "tromp-taylor"),
            "scoring": "TERRITORY" if is_territory else "AREA",
            "suicide": rules in ALLOW_SUICIDE,
            "tax": "SEKI" if is_territory else "NONE",
            "whiteHandicapBonus": _BONUSES.get(rules, "0"),
        }
        return cls.model_validate(parameters)

    @classmethod
    def read(cls, given: object) -> Self:
        """Parse rules in any of KataGo's notations: a name, parameters, or the compact string.

        Raise ValueError for anything else.
        """
        try:
            return cls._read_text(given) if isinstance(given, str) else cls.model_validate(given)
        except ValidationError:
            raise ValueError(f"Could not parse rules: {given!a:.80}") from None

    @classmethod
    def _read_text(cls, text: str) -> Self:
        if text.startswith("{"):
            return cls.model_validate_json(text)
        if text and not _COMPACT.sub("", text):
            parts = [part.groupdict().items() for part in _COMPACT.finditer(text)]
            return cls.model_validate({k: v for part in parts for k, v in part if v is not None})
        name = re.sub(r"[\s_-]", "", text.lower())
        for names, parameters in _NAMED.items():
            if re.fullmatch(names, name):
                return cls.model_validate({"suicide": name in ("goe", "ing"), **parameters})
        if rules := rules_named(text):
            return cls.of(rules)
        raise ValueError(f"Could not parse rules: {text!a:.80}")

    @property
    def nearest(self) -> Rules:
        """The rule set of Keima's that is most like this one."""
        if self.scoring == "TERRITORY":
            return "japanese"
        if self.white_handicap_bonus == "N":
            return "ing" if self.suicide else "chinese"
        if self.white_handicap_bonus == "N-1":
            return "aga"
        return "new-zealand" if self.friendly_pass_ok else "tromp-taylor"

    @property
    def warning(self) -> str:
        """A sentence on how the nearest rule set scores differently, or "" if it does not."""
        lacking = ["a button"] if self.has_button else []
        if self.tax not in (None, self.of(self.nearest).tax):
            lacking.append(f"the tax rule {self.tax}")
        if not lacking:
            return ""
        return f"Keima has no rules with {' or '.join(lacking)}, so it uses {self.nearest} rules"

    @property
    def default_komi(self) -> float:
        return 6.5 if self.scoring == "TERRITORY" else 7.0 if self.has_button else 7.5

    def handicap_points(self, handicap: int) -> int:
        """Return White's compensation for a number of handicap stones."""
        return {"0": 0, "N-1": max(handicap - 1, 0), "N": handicap}[self.white_handicap_bonus]
