"""The array that every reader returns, over (chip, [channel,] row, col), with what is known of each."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

# The coordinates that all chips have, each with the value that stands for "nobody has told".
MISSING: dict[str, Any] = {
    "label": "",
    "serial": "",
    "depression": np.nan,
    "azimuth": np.nan,
    "scene": np.nan,
    "subset": "",
    "geometry": "",
    "path": "",
}
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d{1,2})?")  # 007 is a name.


def make_chips(
    pixels: np.ndarray, facts: Sequence[Mapping[str, Any]], **attrs: Any
) -> xr.DataArray:
    """Each fact becomes a coordinate along `chip`."""
    names = [*MISSING, *sorted(set().union(*facts) - MISSING.keys())]
    coordinates = {name: ("chip", _column(name, facts)) for name in names}
    dims = ("chip", "row", "col") if pixels.ndim == 3 else ("chip", "channel", "row", "col")
    return xr.DataArray(pixels, coordinates, dims, attrs=attrs)


def _column(name: str, facts: Sequence[Mapping[str, Any]]) -> np.ndarray:
    is_text = MISSING.get(name) == "" or name == "group"
    if not is_text:
        texts = {fact[name] for fact in facts if isinstance(fact.get(name), str)}
        is_text = not all(map(_PLAIN_NUMBER.fullmatch, texts))
    missing = "" if is_text else np.nan
    return np.array([fact.get(name, missing) for fact in facts], dtype=type(missing))


def coordinate(chips: xr.DataArray, name: str) -> np.ndarray:
    """One coordinate of each chip, all missing if the chips do not carry it."""
    known = chips.coords[name].values if name in chips.coords else MISSING.get(name, "")
    return np.broadcast_to(known, len(chips))


def with_origin(chips: xr.DataArray) -> xr.DataArray:
    """Where a set mixes measured and simulated chips, say which these are, or "mixed"."""
    kinds = {str(kind) or "measured" for kind in set(coordinate(chips, "provenance"))}
    if "provenance" not in chips.coords or not kinds <= {"measured", "simulated"}:
        return chips
    return chips.assign_attrs(origin=kinds.pop() if len(kinds) == 1 else "mixed")


def centred(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Crop the last two axes, from (n - side) // 2, or pad them with zeros, about the centre."""
    rows, cols = shape
    top, left = max(image.shape[-2] - rows, 0) // 2, max(image.shape[-1] - cols, 0) // 2
    image = image[..., top : top + rows, left : left + cols]
    *bands, height, width = image.shape
    if (height, width) == (rows, cols):
        return image
    padded = np.zeros((*bands, rows, cols), image.dtype)
    top, left = (rows - height) // 2, (cols - width) // 2
    padded[..., top : top + height, left : left + width] = image
    return padded
