"""What users state of a chip, in a list's column, a pattern's field, a stack's vector or a mapping."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from atrlib.data.chips import MISSING

Facts = dict[str, Any]

# Matched against a name with only its letters and digits left, in lower case.
_SPELLINGS = {
    "path": "path|(file|image)(name|path)?",
    "label": "labels?|class(name)?|target",
    "subset": "subset|split|set|partition",
    "depression": "depression(angle)?(deg(rees?)?|rad(ians?)?)?",
    "azimuth": "(azimuth|aspect)(angle)?(deg(rees?)?|rad(ians?)?)?",
    "serial": "serial(number|no)?",
    "group": "groups?|groupid",
}
# These say how to read the pixels, and do not become coordinates.
READING = ("scale", "shadows", "nodata", "iq", "bands", "variable")
KNOWN = {*MISSING, *READING, "group", "provenance"}
# A user's coordinate of one of these names would hide an axis, an attribute or a split's own.
_TAKEN = re.compile(
    "chip|channels?|row|col|twin|fold|data|origin|protocol|notes|location|loading|manifest"
)
_CHOICES = {
    "geometry": "slant|ground",
    "shadows": "up|down|left|right",
    "bands": "first|last",
    "iq": "true|false",
    "provenance": "measured|simulated",
    "scale": r"linear|power|root|db|\d*\.?\d+ ?db",
}
_SUBSET_WORD = re.compile(r"(train|test|val)(?:ing|id|idation)?(?:set|data|images)?")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_BLANK = ("", "nan", "na", "n/a", "#n/a")


def squeezed(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).lower()


def subset_in(name: str) -> str | None:
    """The subset that one word of a name stands for, as in `train_80` or `TestChips`."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    found = {match[1] for word in words if (match := _SUBSET_WORD.fullmatch(word.lower()))}
    return found.pop() if len(found) == 1 else None


def field(heading: str) -> str:
    """The coordinate that a heading such as `Depression (deg)` stands for; others stay as written."""
    plain = squeezed(re.sub(r"[(\[].*[)\]]", "", heading))
    for name, spelling in _SPELLINGS.items():
        if re.fullmatch(spelling, plain):
            return name
    if plain in KNOWN:
        return plain
    return f"{heading}_" if _TAKEN.fullmatch(heading) else heading


def fields(headings: list[str]) -> dict[str, str]:
    """Map headings to coordinates. Beside `label`, a column `class` is the user's own."""
    exact = set(map(squeezed, headings))
    found: dict[str, str] = {}
    for heading in headings:
        name = field(heading)
        name = heading if name in KNOWN & exact and name != squeezed(heading) else name
        if name in found.values():
            raise ValueError(f"there are two columns for {name}")
        found[heading] = name
    return found


def parsed(cells: Mapping[str, Any], names: Mapping[str, str] | None = None) -> Facts:
    """Check and convert each value. `names` maps the cells' headings to coordinates."""
    facts: Facts = {}
    for heading, cell in cells.items():
        name = names[heading] if names else heading
        # Labels that look alike must be one class.
        text = " ".join(unicodedata.normalize("NFC", str(cell)).replace("\0", "").split())
        if not text or (text.lower() in _BLANK and name not in ("label", "path")):
            continue
        if name in ("depression", "azimuth", "nodata"):
            number = _number(name, text)
            facts[name] = math.degrees(number) if "rad" in heading.lower() else number
        elif name == "subset":
            facts[name] = subset_in(text)
            if not facts[name]:
                raise ValueError(f"the subset is {text!r}, not train, test or val")
        elif name in _CHOICES:
            if not re.fullmatch(_CHOICES[name], text.lower()):
                choices = _CHOICES[name].replace(r"\d*\.?\d+ ?", "0.25 ").replace("|", ", ")
                raise ValueError(f"{name} is {text!r}, not one of {choices}")
            facts[name] = "" if text.lower() == "ground" else text.lower()
        else:
            facts[name] = str(cell).strip() if name == "path" else text
    return facts


def _number(name: str, text: str) -> float:
    number = text.replace(",", ".").replace("\N{MINUS SIGN}", "-").rstrip("\N{DEGREE SIGN} ")
    if not _NUMBER.fullmatch(number) or math.isinf(float(number)):
        raise ValueError(f"{name} is {text!r}, not a number")
    return float(number)
