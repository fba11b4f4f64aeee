"""Split a chip into clutter, target and shadow, for the audit."""

import cv2
import numpy as np

from atrlib.features.localisation import centre_of_mass
from atrlib.features.scaling import grey_levels

CLUTTER, TARGET, SHADOW = 0, 1, 2


def segment(chip: np.ndarray, bright: float = 0.25, dark: float = 1.2) -> np.ndarray:
    """Label each pixel CLUTTER, TARGET or SHADOW. No direction of view is assumed.

    The target is the bright region at the centre of mass; the shadow is the largest region near it
    that lies `dark` standard deviations under the clutter.
    """
    amplitude = np.sqrt(grey_levels(chip))
    smooth = cv2.GaussianBlur(amplitude, (0, 0), 2.0)
    clutter = np.median(smooth)
    spread = 1.4826 * np.median(np.abs(smooth - clutter))
    row, col = centre_of_mass(amplitude)
    middle = (
        np.hypot(*np.ogrid[-row : len(chip) - row - 0.5, -col : chip.shape[1] - col - 0.5]) < 12
    )

    threshold = clutter + max(bright * (smooth.max() - clutter), 2.5 * spread)
    target = _largest_touching(_closed(smooth > threshold, 4), middle)
    shadow = _largest_touching(_closed(smooth < clutter - dark * spread, 1), grown(target, 8))
    return np.select([target, _closed(shadow | target, 6)], [TARGET, SHADOW], CLUTTER).astype(
        np.uint8
    )


def grown(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), _disc(radius)).astype(bool)


def _closed(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, _disc(radius)).astype(bool)


def _disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def _largest_touching(mask: np.ndarray, zone: np.ndarray) -> np.ndarray:
    _, regions, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    touching = np.unique(regions[zone & mask])
    if touching.size == 0:
        return np.zeros_like(mask)
    return regions == touching[statistics[touching, cv2.CC_STAT_AREA].argmax()]
