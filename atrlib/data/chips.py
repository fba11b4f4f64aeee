"""The array that every reader returns: magnitudes over (chip, row, col), with what is known of each."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

# Each coordinate along `chip`, with the value that stands for "the file does not tell".
MISSING: dict[str, Any] = {
    "label": "",
    "serial": "",
    "depression": np.nan,
    "azimuth": np.nan,
    "scene": np.nan,
    "subset": "",
    "path": "",
    "geometry": "",
}


def make_chips(
    pixels: np.ndarray, facts: Sequence[Mapping[str, Any]], **attrs: Any
) -> xr.DataArray:
    coordinates = {
        name: ("chip", np.array([fact.get(name, missing) for fact in facts], dtype=type(missing)))
        for name, missing in MISSING.items()
    }
    return xr.DataArray(pixels, coordinates, dims=("chip", "row", "col"), attrs=attrs)


def coordinate(chips: xr.DataArray, name: str) -> np.ndarray:
    """One coordinate of each chip, all missing if the chips do not carry it."""
    known = chips.coords[name].values if name in chips.coords else MISSING[name]
    return np.broadcast_to(known, len(chips))


def centred(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Crop, starting at (n - side) // 2, or pad with zeros, about the centre. Never resize."""
    top, left = (max(have - want, 0) // 2 for have, want in zip(image.shape, shape, strict=True))
    image = image[top : top + shape[0], left : left + shape[1]]
    if image.shape == shape:
        return image
    padded, (rows, cols) = np.zeros(shape, image.dtype), image.shape
    top, left = (shape[0] - rows) // 2, (shape[1] - cols) // 2
    padded[top : top + rows, left : left + cols] = image
    return padded
