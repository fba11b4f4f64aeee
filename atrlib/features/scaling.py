"""Grey levels that do not depend on how a chip was scaled when it was saved."""

import numpy as np

WHITE = 255.0
SATURATED_PIXELS = 115  # The 99.3rd percentile of a 128 x 128 chip.


def grey_levels(chip: np.ndarray, saturated: int = SATURATED_PIXELS) -> np.ndarray:
    """Map magnitudes linearly to float32 in 0-255, with the brightest `saturated` pixels white.

    A count, unlike a percentile, gives a target the same look however much background or padding
    surrounds it. At most one lit pixel in 20 saturates.
    """
    chip = np.asarray(chip, dtype=np.float32)
    chip = chip - min(chip.min(), 0)
    lit = np.count_nonzero(chip > 0)
    if lit == 0:
        return chip
    rank = chip.size - 1 - min(saturated, lit // 20)
    return np.minimum(chip / np.partition(chip, rank, axis=None)[rank], 1) * np.float32(WHITE)


def to_bytes(grey: np.ndarray) -> np.ndarray:
    """Round grey levels to the 8 bits that OpenCV's detectors need."""
    return np.rint(grey).astype(np.uint8)
