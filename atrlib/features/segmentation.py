"""Split a chip into clutter, target and shadow, for the audit."""

import cv2
import numpy as np

from atrlib.features.localisation import centre_of_mass
from atrlib.features.scaling import grey_levels

CLUTTER, TARGET, SHADOW = 0, 1, 2
REACH = 30  # Pixels from the centre of mass within which a bright patch belongs to the target.


def segment(chip: np.ndarray, bright: float = 0.2, dark: float = 1.2) -> np.ndarray:
    """Label each pixel CLUTTER, TARGET or SHADOW. No direction of view is assumed.

    The target is every patch near the centre of mass that clutter cannot explain, down to `bright`
    of the way from the clutter to the peak. The shadow is the largest region beside it that lies
    `dark` standard deviations under the clutter.
    """
    amplitude = np.sqrt(grey_levels(chip))
    smooth = cv2.GaussianBlur(amplitude, (0, 0), 2.0)
    clutter = np.median(smooth)
    spread = 1.4826 * np.median(np.abs(smooth - clutter))
    rows, cols = np.ogrid[: chip.shape[0], : chip.shape[1]]
    row, col = centre_of_mass(amplitude)
    near = (rows - row) ** 2 + (cols - col) ** 2 < REACH**2

    threshold = clutter + max(bright * (smooth.max() - clutter), 2 * spread)
    certain = near & (smooth >= min(clutter + 4 * spread, smooth.max()))
    regions, touching = _touching(smooth > threshold, certain)
    target = _closed(np.isin(regions, touching), 5)

    regions, touching = _touching(_closed(smooth < clutter - dark * spread, 1), grown(target, 8))
    shadow = np.isin(regions, sorted(touching, key=lambda n: (regions == n).sum())[-1:])
    labels = np.select([target, _closed(shadow | target, 6)], [TARGET, SHADOW], CLUTTER)
    return labels.astype(np.uint8)


def grown(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), _disc(radius)).astype(bool)


def _closed(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, _disc(radius)).astype(bool)


def _disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def _touching(mask: np.ndarray, zone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the connected regions of a mask, and list those that reach into a zone."""
    regions = cv2.connectedComponents(mask.astype(np.uint8))[1]
    return regions, np.unique(regions[zone & mask])
