"""Grey levels that do not depend on how a chip was scaled or padded when it was saved."""

from types import EllipsisType

import numpy as np

WHITE = 255.0
SATURATED_PIXELS = 115  # The 99.3rd percentile of a 128 x 128 chip.
SMALLEST_SIDE = 8


def grey_levels(chip: np.ndarray, saturated: int = SATURATED_PIXELS) -> np.ndarray:
    """Map magnitudes linearly to float32 in 0-255, with the brightest `saturated` pixels white.

    A count, unlike a percentile, gives a target the same look however much background or padding
    surrounds it. At most one lit pixel in 20 saturates. The shape stays.

    >>> grey = grey_levels(chips.values[0])
    """
    chip = np.asarray(chip, dtype=np.float32)
    chip = chip - min(chip.min(), 0)
    return np.minimum(chip / (white_level(chip, saturated) or 1), 1) * np.float32(WHITE)


def white_level(chip: np.ndarray, saturated: int = SATURATED_PIXELS) -> np.float32:
    rank = chip.size - 1 - min(saturated, int(np.count_nonzero(chip > 0)) // 20)
    return np.partition(chip, rank, axis=None)[rank]


def to_bytes(grey: np.ndarray) -> np.ndarray:
    """Round grey levels to the 8 bits that OpenCV's detectors need."""
    return np.rint(grey).astype(np.uint8)


def valid_area(chip: np.ndarray) -> tuple[EllipsisType, slice, slice]:
    """The index of a (..., rows, cols) chip's pixels inside any borders of zeros.

    Padding ends in a straight edge of lit pixels. A target on a black background does not, and
    keeps its background.
    """
    whole = ..., slice(None), slice(None)
    if all(edge.any() for edge in _edges(chip)):
        return whole
    lit = (chip != 0).reshape(-1, *chip.shape[-2:]).any(axis=0)
    rows, cols = np.flatnonzero(lit.any(axis=1)), np.flatnonzero(lit.any(axis=0))
    if min(len(rows), len(cols)) < SMALLEST_SIDE:
        return whole
    area = ..., slice(rows[0], rows[-1] + 1), slice(cols[0], cols[-1] + 1)
    straight = max(edge.mean() for edge in _edges(lit[area])) > 0.5
    return area if straight and np.ptp(np.abs(chip[area])) > 0 else whole


def magnitudes(chip: np.ndarray) -> np.ndarray:
    """One (rows, cols) image of a real or complex chip: of several bands, the root of their power."""
    if chip.ndim == 3:
        return magnitudes(chip[0]) if len(chip) == 1 else np.linalg.norm(chip, axis=0)
    return np.abs(chip) if np.iscomplexobj(chip) else chip


def _edges(image: np.ndarray) -> tuple[np.ndarray, ...]:
    return image[..., 0, :], image[..., -1, :], image[..., 0], image[..., -1]
