"""What a path tells of a chip: class, serial, depression angle, scene and subset."""

import re
from functools import lru_cache
from typing import Any

MSTAR_LABELS = (
    "2S1", "BMP2", "BRDM2", "BTR60", "BTR70", "D7", "T62", "T72", "ZIL131", "ZSU234", "SLICY",
)  # fmt: skip
_T72_VARIANT = "a(?:04|05|07|10|32|62|63|64)"
_SERIAL = f"9563|9566|c21|c71|132|812|s7|{_T72_VARIANT}|b01|e71|k10yt7532|92v13015|a51|e12|d08"
# Matched against a name with only its letters and digits left, in lower case.
_VEHICLE = re.compile(
    rf"({'|'.join(MSTAR_LABELS).lower()}|slicey)(?:tank|truck|gun|transport|bulldozer)?"
    rf"(?:sn([a-z]?\d\w*)|({_SERIAL}))?"
)
_SUBSET = r"(?P<subset>train|test|val)(?:ing|id|idation)?(?:set|data|images)?"
_ANGLE = r"(?P<depression>[0-9]{1,2})(?:deg(?:rees?)?)"
_STRUCTURE = [
    re.compile(pattern)
    for pattern in (
        f"{_SUBSET}(?:{_ANGLE}?)?",
        f"{_ANGLE}(?:{_SUBSET})?",
        r"scene(?P<scene>[0-9])",
    )
]
_MSTAR_FILE = re.compile(r"(?:(.*?)[\W_]*)hb[0-9]{5}", re.IGNORECASE)
_SAMPLE_FILE = re.compile(
    r"_(?:real|synth)_\w_elevDeg_(\d+)_azCenter_(\d+)_(\d+)_serial_(\w+)", re.IGNORECASE
)


def vehicle(name: str) -> dict[str, str]:
    """The MSTAR label, and any serial, in a name such as `BTR70(SN-C71)`; empty for other names."""
    match = _VEHICLE.fullmatch(_squeezed(name))
    if not match:
        return {}
    label, serial = match[1].upper().replace("SLICEY", "SLICY"), match[2] or match[3]
    return {"label": label} | ({"serial": serial.upper()} if serial else {})


def serial_number(name: str) -> str:
    return _squeezed(name).removeprefix("sn").upper()


def is_mstar(facts: dict[str, Any]) -> bool:
    file = facts["path"].rpartition("/")[2]
    return facts.get("label") in MSTAR_LABELS or _MSTAR_FILE.match(file) is not None


def subset_name(name: str) -> str:
    if "subset" not in (found := _structure(name)):
        raise ValueError(f"the subset is {name!r}, not train, test or val")
    return found["subset"]


def path_facts(paths: list[str], source_name: str) -> list[dict[str, Any]]:
    """Read relative POSIX paths. The source's own name counts as a folder above them all."""
    split = [path.split("/") for path in paths]
    # Folders that hold everything, as a zip's top folder does, name a class only if nothing else can.
    wrappers = 0
    while all(
        len(parts) > wrappers + 2 and parts[wrappers] == split[0][wrappers] for parts in split
    ):
        if not any(map(_is_free_name, split[0][wrappers + 1 : -1])):
            break
        wrappers += 1
    folders = [(source_name, *parts[:-1]) for parts in split]
    facts = [
        _path_facts(f, parts[-1], wrappers + 1) for f, parts in zip(folders, split, strict=True)
    ]
    # Among class folders, one called "train" is a class too.
    shelves = {f[:-1] for f, told in zip(folders, facts, strict=True) if told.get("label") == f[-1]}
    for index, (above, path) in enumerate(zip(folders, paths, strict=True)):
        if "label" not in facts[index] and above[-1] == "train" and above[:-1] in shelves - {()}:
            facts[index] = _path_facts(above[:-1], "", wrappers + 1) | {"label": above[-1]}
        facts[index]["path"] = path
    return facts


def _path_facts(folders: tuple[str, ...], file: str, first_class_folder: int) -> dict[str, Any]:
    mstar_file, sample_file = _MSTAR_FILE.match(file), _SAMPLE_FILE.search(file)
    facts = dict(
        _folder_facts(
            folders, len(folders) - 1 if sample_file else first_class_folder, bool(mstar_file)
        )
    )
    prefix = vehicle(mstar_file[1] if mstar_file else re.sub(r"[\W_]+\d+\.\w+$", "", file))
    if prefix and (mstar_file or "label" not in facts):
        if (
            facts.get("label", prefix["label"]) != prefix["label"]
            and facts["label"] in MSTAR_LABELS
        ):
            raise ValueError(
                f"{'/'.join((*folders, file))}: the folder and file name different classes."
            )
        facts |= prefix
    if sample_file:
        elevation, degrees, hundredths, serial = sample_file.groups()
        facts |= {"depression": float(elevation), "azimuth": float(f"{degrees}.{hundredths}")}
        facts["serial"] = serial_number(serial)
        # SAMPLE's benchmark trains on its synthetic chips and tests on the measured ones.
        facts["simulated"] = "_synth_" in file.lower()
        facts.setdefault("subset", "train" if facts["simulated"] else "test")
    return facts


@lru_cache(maxsize=4096)
def _folder_facts(
    folders: tuple[str, ...], first_class_folder: int, mstar_file: bool
) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    own_name = None
    for depth, folder in enumerate(folders):
        squeezed = _squeezed(folder)
        is_mstar = mstar_file or "label" in facts or "scene" in facts
        if structure := _structure(folder):
            facts |= structure
            if "subset" in structure and any(map(_is_free_name, folders[depth + 1 :])):
                own_name = None  # The classes lie below the subset.
        elif (found := vehicle(folder)) and (depth > 0 or len(folders) == 1 or mstar_file):
            facts.pop("serial", None)
            facts |= found
        elif is_mstar and re.fullmatch(_T72_VARIANT, squeezed):
            facts |= {"label": "T72", "serial": squeezed.upper()}
        elif is_mstar and re.fullmatch(rf"sn[a-z]?\d\w*|{_SERIAL}", squeezed):
            facts["serial"] = serial_number(folder)
        elif own_name is None and depth >= first_class_folder:
            own_name = folder
    return facts if own_name is None else {"label": own_name} | facts


def _structure(folder: str) -> dict[str, Any]:
    for pattern in _STRUCTURE:
        if match := pattern.fullmatch(_squeezed(folder)):
            found = {name: value for name, value in match.groupdict().items() if value}
            return {
                name: value if name == "subset" else float(value) for name, value in found.items()
            }
    return {}


def _is_free_name(folder: str) -> bool:
    return not _structure(folder)


@lru_cache(maxsize=4096)
def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).lower()
