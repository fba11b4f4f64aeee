"""Where a target lies, and which way: its centre of mass and its long axis."""

import cv2
import numpy as np

BRIGHTEST_PIXELS = 60  # The dimmest of these sets the target's level, so one glint cannot.


def centre_of_mass(image: np.ndarray, level: float = 0.2) -> tuple[float, float]:
    """Return the target's (row, col).

    A pixel weighs what it exceeds `level` of the way from the median, which is clutter, to the
    target's level. Only pixels within a quarter of the chip of its brightest patch count.
    """
    smooth = cv2.GaussianBlur(np.asarray(image, dtype=np.float32), (0, 0), 1.5)
    ranked = np.sort(smooth[::2, ::2], axis=None)
    clutter, target = (
        ranked[len(ranked) // 2],
        ranked[-1 - min(BRIGHTEST_PIXELS // 4, len(ranked) // 20)],
    )
    row, col = np.unravel_index(cv2.blur(smooth, (13, 13)).argmax(), smooth.shape)
    near = cv2.circle(
        np.zeros_like(smooth), (int(col), int(row)), max(min(smooth.shape) // 4, 32), 1, -1
    )
    moments = cv2.moments(near * np.maximum(smooth - (clutter + level * (target - clutter)), 0))
    if moments["m00"] == 0:
        return float(row), float(col)
    return moments["m01"] / moments["m00"], moments["m10"] / moments["m00"]


def localise(image: np.ndarray, window: int = 64) -> np.ndarray:
    """Return the `window` x `window` pixels round the centre of mass, to a fraction of a pixel."""
    row, col = centre_of_mass(image)
    return cv2.getRectSubPix(np.asarray(image, np.float32), (window, window), (col, row))


def orientation(image: np.ndarray) -> float:
    """Estimate the target's long axis, from -90 to 90 degrees clockwise from the horizontal."""
    smooth = cv2.GaussianBlur(localise(image), (0, 0), 1.5)
    moments = cv2.moments(np.maximum(smooth - (np.median(smooth) + smooth.max()) / 2, 0))
    return float(np.degrees(np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2))
