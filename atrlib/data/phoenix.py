"""MSTAR's Phoenix format: a text header, then big-endian magnitudes and phases."""

import hashlib
import re
from typing import Any

import numpy as np

from atrlib.data import names

_END = b"[EndofPhoenixHeader]"
_FIELD = re.compile(r"^(\w+)=[ \t]*(.*?)[ \t\r]*$", re.MULTILINE)
_ANGLE = re.compile(r"([-+]?[0-9]{1,9}\.?[0-9]*) *[a-zA-Z]*")


def is_phoenix(content: bytes) -> bool:
    return content[:32].lstrip().startswith(b"[PhoenixHeaderVer")


def read_phoenix(content: bytes, keep_phase: bool) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the image, checked against its MD5, and the facts that the header gives."""
    text, end, _ = content.partition(_END)
    if not end:
        raise ValueError("the Phoenix header is cut short")
    header = dict(_FIELD.findall(text.decode("latin-1")))

    def count(key: str, default: str = "") -> int:
        if not re.fullmatch(r"[0-9]{1,9}", value := header.get(key) or default):
            raise ValueError(f"the Phoenix header has no valid {key}")
        return int(value)

    rows, cols, native = (
        count("NumberOfRows"),
        count("NumberOfColumns"),
        count("native_header_length", "0"),
    )
    data = content[count("PhoenixHeaderLength") + native :]
    is_clutter_scene = native > 0 and len(data) == 4 * rows * cols
    sample = np.dtype(">u2" if is_clutter_scene else ">f4")
    if len(data) != (expected := 2 * rows * cols * sample.itemsize):
        raise ValueError(
            f"it holds {len(data):,} bytes of data where its header needs {expected:,}"
        )
    checksum = header.get("Chip_MD5_CheckSum", "").lower()
    if checksum and checksum != hashlib.md5(data, usedforsecurity=False).hexdigest():
        raise ValueError("its data do not match the MD5 checksum in its header")

    magnitude, phase = np.frombuffer(data, sample).reshape(2, rows, cols).astype(np.float32)
    if keep_phase and is_clutter_scene:
        raise ValueError("the phase of a 16-bit clutter scene is not supported")
    return magnitude * np.exp(1j * phase) if keep_phase else magnitude, _facts(header)


def _facts(header: dict[str, str]) -> dict[str, Any]:
    facts: dict[str, Any] = {"geometry": "slant"}
    if target := header.get("TargetType"):
        facts["label"] = names.vehicle(target).get("label", target)
    if serial := header.get("TargetSerNum"):
        facts["serial"] = names.serial_number(serial)
    for name, key in ("depression", "DesiredDepression"), ("azimuth", "TargetAz"):
        if value := header.get(key):
            if not (number := _ANGLE.fullmatch(value)):
                raise ValueError(f"the Phoenix header has no valid {key}")
            facts[name] = float(number[1])
    return facts
