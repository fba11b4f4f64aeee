"""MSTAR's names and habits. They apply to a chip only where it shows itself to be MSTAR's."""

import re
from collections import Counter
from functools import lru_cache

from atrlib.data.statements import Facts, squeezed

MSTAR_LABELS = (
    "2S1", "BMP2", "BRDM2", "BTR60", "BTR70", "D7", "T62", "T72", "ZIL131", "ZSU234", "SLICY",
)  # fmt: skip
CROP, LARGEST_SIDE = 128, 193
_DEPRESSIONS = {15, 16, 17, 29, 30, 31, 43, 44, 45}
_T72_VARIANT = "a(?:04|05|07|10|32|62|63|64)"
_SERIAL = f"9563|9566|c21|c71|132|812|s7|{_T72_VARIANT}|b01|e71|k10yt7532|92v13015|a51|e12|d08"
_OTHER_SPELLINGS = {"SLICEY": "SLICY", "ZSU23": "ZSU234"}
# These are matched against a name with only its letters and digits left, in lower case.
_VEHICLE = re.compile(
    rf"({'|'.join([*MSTAR_LABELS, *_OTHER_SPELLINGS]).lower()})"
    rf"(?:tank|truck|gun|transport|bulldozer)?(?:sn([a-z]?\d\w*)|({_SERIAL}))?"
)
_SUBSET = "(?:train|test|val)[a-z]*"
_ANGLE = re.compile(rf"(?:{_SUBSET}|(?=\d+deg))(\d+)(deg(?:rees?)?)?(?:{_SUBSET})?")
_FILE = re.compile(r"(?:(.*?)[\W_]*)hb[0-9]{5}", re.IGNORECASE)

Folder = tuple[str, ...]


@lru_cache(maxsize=4096)
def vehicle(name: str) -> dict[str, str]:
    """The MSTAR label, and any serial, in a name such as `BTR70(SN-C71)`; empty for other names."""
    match = _VEHICLE.fullmatch(squeezed(name))
    if not match:
        return {}
    label, serial = match[1].upper(), match[2] or match[3]
    label = _OTHER_SPELLINGS.get(label, label)
    return {"label": label} | ({"serial": serial.upper()} if serial else {})


def serial_number(name: str) -> str:
    return squeezed(name).removeprefix("sn").upper()


def respell(facts: list[Facts]) -> None:
    """Give classes and serials their usual spelling, where at least half the classes are MSTAR's."""
    labels = {fact["label"] for fact in facts if "label" in fact}
    known = {label: found for label in labels if (found := vehicle(label))}
    if 2 * len(known) < len(labels):
        return
    serials = {name: serial_number(name) for name in {fact.get("serial", "") for fact in facts}}
    for fact in facts:
        if fact.get("label") in known:
            if "serial" in fact:
                fact["serial"] = serials[fact["serial"]]
            fact |= known[fact["label"]]


def needs_crop(facts: list[Facts], shapes: list[tuple[int, ...]]) -> list[bool]:
    """Mark MSTAR's chips that still have their own size, which gives the class away."""
    labels = {fact["label"] for fact in facts if "label" in fact}
    all_vehicles = bool(labels) and labels <= set(MSTAR_LABELS)
    return [
        CROP < max(rows, cols) <= LARGEST_SIDE
        and abs(rows - cols) <= 1
        and ((all_vehicles and "label" in fact) or _FILE.search(fact["path"]) is not None)
        for fact, (*_, rows, cols) in zip(facts, shapes, strict=True)
    ]


def path_facts(files: list[tuple[Folder, str]], source_name: str) -> list[Facts]:
    """What each file's folders and name tell, if it is MSTAR's. Other files get no facts."""
    named = [_FILE.match(file) for _, file in files]
    places = [(folder, bool(match)) for (folder, _), match in zip(files, named, strict=True)]
    counts = Counter(places)
    # The source's own name can be anything, so it needs support.
    folders = {
        (folder, is_sure): (source_name, *folder) if is_sure or not folder else folder
        for folder, is_sure in counts
    }
    told = {place: _folder_facts(folders[place], place[1]) for place in counts}
    mostly = 2 * sum(n for place, n in counts.items() if place[1] or told[place]) >= len(files)
    told = {place: found for place, found in told.items() if place[1] or (found and mostly)}
    for place, angle in _depressions({place: folders[place] for place in told}).items():
        # The CDs' own file names, under their angles, mark a copy that is as the CDs have it.
        told[place] |= {"depression": angle} | ({"geometry": "slant"} if place[1] else {})

    facts = [dict(told.get(place, ())) for place in places]
    for fact, (folder, file), match in zip(facts, files, named, strict=True):
        prefix = vehicle(match[1]) if match else {}
        if prefix and fact.get("label", prefix["label"]) != prefix["label"]:
            path = "/".join((*folder, file))
            raise ValueError(f"{path}: the folder and file name different classes.")
        fact |= prefix
    return facts


def numbered_vehicle(file: str) -> dict[str, str]:
    """The vehicle in a name such as `2S1_0042.png`."""
    return vehicle(re.sub(r"[\W_]+\d+\.\w+$", "", file))


def _folder_facts(folders: Folder, is_sure: bool) -> Facts:
    facts: Facts = {}
    for folder in folders:
        plain, is_mstar = squeezed(folder), is_sure or bool(facts)
        if scene := re.fullmatch(r"scene(\d)", plain):
            facts["scene"] = float(scene[1])
        elif found := vehicle(folder):
            facts.pop("serial", None)
            facts |= found
        elif is_mstar and re.fullmatch(_T72_VARIANT, plain):
            facts |= {"label": "T72", "serial": plain.upper()}
        elif is_mstar and re.fullmatch(rf"sn[a-z]?\d\w*|{_SERIAL}", plain):
            facts["serial"] = serial_number(folder)
    return facts if is_sure or "label" in facts else {}


def _depressions(places: dict[tuple, Folder]) -> dict[tuple, float]:
    """The folders' numbers, unless they could be shares of the set or aspects."""
    angles, as_on_the_cds = {}, True
    for place, folders in places.items():
        for depth, folder in enumerate(folders):
            if match := _ANGLE.fullmatch(squeezed(folder)):
                angles[place] = float(match[1])
                as_on_the_cds &= bool(match[2]) and not any(map(vehicle, folders[:depth]))
    found = set(angles.values())
    return angles if found <= _DEPRESSIONS and (17 in found or as_on_the_cds) else {}
