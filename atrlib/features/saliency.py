"""Visual saliency of a grey image (Itti, Koch and Niebur, IEEE TPAMI 20(11), 1998)."""

from functools import cache

import cv2
import numpy as np

from atrlib.compiled import jit
from atrlib.features.scaling import WHITE, to_bytes

CENTRES = (2, 3, 4)
SURROUND_STEPS = (3, 4)
ORIENTATIONS = (0, 45, 90, 135)
GABOR_RADIUS = 3
# A map whose range is under this share of the image's peak holds rounding error alone.
FLAT = 1e-5


def saliency_map(image: np.ndarray) -> np.ndarray:
    """Return the saliency of each pixel of a (rows, cols) image, from 0 to 1.

    The pyramid has scales 0-8 at any size: a side stops shrinking at one pixel, so a scale
    that does not fit is the image's mean. The 30 feature maps are added at scale 2, because
    Itti's scale 4 would leave a 128-pixel chip only 8 pixels to outline its target.
    """
    level = np.asarray(image, dtype=np.float32)
    level = level / max(np.abs(level).max(), np.finfo(np.float32).tiny)
    channels = {}
    for scale in range(1, max(CENTRES) + max(SURROUND_STEPS) + 1):
        level = _halve(level)
        if scale >= min(CENTRES):
            channels[scale] = _intensity_and_orientations(level)

    summed = np.zeros_like(channels[min(CENTRES)])
    for scale in CENTRES:
        centre = channels[scale]
        contrast = sum(
            normalise(np.abs(centre - _resize(channels[scale + step], centre)))
            for step in SURROUND_STEPS
        )
        summed += _resize(np.asarray(contrast), summed)

    orientation = normalise(summed[..., 1:].copy()).sum(axis=-1)
    conspicuity = normalise(np.stack([summed[..., 0], orientation], axis=-1))
    saliency = _resize(conspicuity.sum(axis=-1), image)
    return saliency / saliency.max() if saliency.max() > 0 else saliency


def salient_mask(saliency: np.ndarray, threshold: float | None = None) -> np.ndarray:
    """Mark where a saliency map exceeds `threshold` (0-1), by default Otsu's."""
    if threshold is None:
        return cv2.threshold(to_bytes(saliency * WHITE), 0, 1, cv2.THRESH_OTSU)[1].astype(bool)
    return saliency > threshold


@jit
def normalise(maps: np.ndarray) -> np.ndarray:
    """Itti's operator N on each channel of (rows, cols, channels) maps.

    A map is scaled to 0-1 and multiplied by (1 - m)^2, where m is the mean of its other local
    maxima: one strong peak is promoted and many similar ones are suppressed.
    """
    rows, cols, channels = maps.shape
    result = np.zeros_like(maps)
    for channel in range(channels):
        plane = maps[:, :, channel]
        low, span = plane.min(), plane.max() - plane.min()
        if span < FLAT:
            continue
        total, peaks = 0.0, 0
        for row in range(rows):
            up, down = max(row - 1, 0), min(row + 1, rows - 1)
            for col in range(cols):
                left, right = max(col - 1, 0), min(col + 1, cols - 1)
                around = max(plane[up, col], plane[down, col], plane[row, left], plane[row, right])
                height = (plane[row, col] - low) / span
                if plane[row, col] >= around and 0.1 < height < 1:  # Lower peaks are ripple.
                    total += height
                    peaks += 1
        weight = (1 - total / max(peaks, 1)) ** 2 / span
        for row in range(rows):
            for col in range(cols):
                result[row, col, channel] = (plane[row, col] - low) * weight
    return result


def _halve(level: np.ndarray) -> np.ndarray:
    # cv2.pyrDown would shift each scale by half a pixel against the next.
    rows, cols = level.shape
    size = (cols + 1) // 2, (rows + 1) // 2
    return cv2.resize(cv2.GaussianBlur(level, (5, 5), 0), size, interpolation=cv2.INTER_LINEAR)


def _resize(maps: np.ndarray, like: np.ndarray) -> np.ndarray:
    return cv2.resize(maps, like.shape[1::-1], interpolation=cv2.INTER_LINEAR)


def _intensity_and_orientations(level: np.ndarray) -> np.ndarray:
    edge = GABOR_RADIUS
    return _filtered(
        cv2.copyMakeBorder(level, edge, edge, edge, edge, cv2.BORDER_REFLECT), _gabor_bank()
    )


@jit
def _filtered(padded: np.ndarray, bank: np.ndarray) -> np.ndarray:
    """Each pixel, then its Gabor energy at each orientation."""
    width = 2 * GABOR_RADIUS + 1
    rows, cols = padded.shape[0] - width + 1, padded.shape[1] - width + 1
    channels = np.empty((rows, cols, 1 + len(bank)), np.float32)
    patch = np.empty(width * width, np.float32)
    for row in range(rows):
        for col in range(cols):
            for i in range(width):
                for j in range(width):
                    patch[i * width + j] = padded[row + i, col + j]
            channels[row, col, 0] = patch[len(patch) // 2]
            for k in range(len(bank)):
                even = odd = np.float32(0)
                for i in range(width * width):
                    even += patch[i] * bank[k, 0, i]
                    odd += patch[i] * bank[k, 1, i]
                channels[row, col, 1 + k] = np.sqrt(even * even + odd * odd)
    return channels


@cache
def _gabor_bank() -> np.ndarray:
    """Even and odd filters with no mean, as (orientations, 2, pixels)."""
    rows, cols = np.mgrid[-GABOR_RADIUS : GABOR_RADIUS + 1, -GABOR_RADIUS : GABOR_RADIUS + 1]
    envelope = np.exp(-(rows**2 + cols**2) / (2 * 1.5**2)).reshape(-1, 1)
    envelope /= envelope.sum()
    angles = np.deg2rad(ORIENTATIONS)
    wave = np.exp(
        2j * np.pi / 4 * (np.outer(cols, np.cos(angles)) + np.outer(rows, np.sin(angles)))
    )
    filters = (envelope * (wave - (envelope * wave).sum(axis=0))).T
    return np.ascontiguousarray(np.stack([filters.real, filters.imag], axis=1), np.float32)
