"""OpenSARShip's scenes: folders of the same ships in several forms, beside a `Ship.xml`."""

import re
from collections.abc import Callable

from atrlib.data.statements import Facts

POLARISATIONS = ("VH", "VV")  # A scene of one polarisation has the last.
_FILE = re.compile(r"(.*/|)Patch(|_Cal|_Uint8|_RGB)/([^/]+)_x(\d+)_y(\d+)(?:_v[hv])?\.\w+")


def other_renderings(paths: list[str]) -> set[str]:
    """The files to pass over: all but `Patch`, in scenes that have it."""
    matches = [match for path in paths if "Patch" in path and (match := _FILE.fullmatch(path))]
    scenes = {match[1] for match in matches if not match[2]}
    return {match[0] for match in matches if match[2] and match[1] in scenes}


def facts(paths: list[str], entries: list[str], read: Callable[[str], bytes]) -> dict[str, Facts]:
    """Map each ship's file to its facts. One ship, seen in several scenes, is one `group`."""
    matches = [match for path in paths if "Patch" in path and (match := _FILE.fullmatch(path))]
    lists = {f"{match[1]}Ship.xml" for match in matches}.intersection(entries)
    ships = {file: _ships(read(file)) for file in lists}
    found = {}
    for match in matches:
        scene, form, label, *place = match.groups()
        fact: Facts = {"label": label} | ships.get(f"{scene}Ship.xml", {}).get(tuple(place), {})
        if form == "":  # GRD scenes hold amplitudes, and SLC scenes I and Q.
            fact |= {"iq": "if signed", "channels": POLARISATIONS}
        elif form == "_Cal":
            fact |= {"scale": "power", "channels": POLARISATIONS}
        found[match[0]] = fact
    return found


def _ships(content: bytes) -> dict[tuple, Facts]:
    """Each ship's facts, by its place. No XML parser is used, as some of these files are malformed."""
    found = {}
    for ship in content.decode("latin-1").split("<ship>")[1:]:
        tags = dict(re.findall(r"<(\w+)>\s*([^<]*)", ship))
        told = {"group": tags.get("MMSI", ""), "ship_type": tags.get("Elaborated_type", "")}
        found[tags.get("Center_x"), tags.get("Center_y")] = {
            name: text.strip() for name, text in told.items() if text not in ("", "0", "NaN")
        }
    return found
