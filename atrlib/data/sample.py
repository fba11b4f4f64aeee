"""AFRL's SAMPLE set, known by its file names, which hold the class and the angles."""

import re
from collections import Counter
from typing import TYPE_CHECKING

from atrlib.data import names
from atrlib.data.statements import Facts

if TYPE_CHECKING:
    from atrlib.data.catalogue import Entry

_FILE = re.compile(
    r"([a-z\d-]+)_(real|synth)_\w_elevDeg_(\d+)_azCenter_(\d+)_(\d+)_serial_(\w+)\.\w+",
    re.IGNORECASE,
)
# The dB pictures do not state their step. This one is from a fit against a chip's `.mat` file.
_SCALES = {"decibel": "0.25 db", "qpm": "root"}


def facts(path: str, above: str) -> Facts:
    """What a SAMPLE file's name tells; empty for other files. `above` is the source's own path."""
    if "_elevdeg_" not in path.lower() or not (match := _FILE.fullmatch(path.rpartition("/")[2])):
        return {}
    name, kind, elevation, degrees, hundredths, serial = match.groups()
    found = {
        "label": names.vehicle(name).get("label", name),
        "serial": names.serial_number(serial),
        "depression": float(elevation),
        "azimuth": float(f"{degrees}.{hundredths}"),
        "provenance": "simulated" if kind.lower() == "synth" else "measured",
        "geometry": "slant",
        "shadows": "left",
    }
    scale = _SCALES.get(_rendering(f"{above}/{path}"))
    return found | ({"scale": scale} if scale else {})


def give_subsets(entries: "list[Entry]") -> bool:
    """Train on the synthetic chips and test on the others, if all are SAMPLE's and none is placed."""
    if not all(facts(e.path, "") and "subset" not in e.implied | e.stated for e in entries):
        return False
    for entry in entries:
        entry.implied["subset"] = "train" if entry.stated["provenance"] == "simulated" else "test"
    return True


def other_renderings(paths: list[str], above: str) -> set[str]:
    """The files to pass over: all but the fullest rendering, and of equals the truest."""
    kinds = {path: _rendering(f"{above}/{path}") for path in paths if facts(path, above)}
    counts = Counter(kinds.values())
    best = max(("mat", "qpm", "decibel"), key=counts.__getitem__)
    kept = {_chip_name(path) for path, kind in kinds.items() if kind == best}
    return {
        path for path, kind in kinds.items() if kind not in (best, "") and _chip_name(path) in kept
    }


def _chip_name(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def _rendering(path: str) -> str:
    if path.lower().endswith(".mat"):
        return "mat"
    return next((part for part in reversed(path.lower().split("/")) if part in _SCALES), "")
