"""Histograms of the edge directions of a target and of its shadow, in a window round the target."""

import math
from functools import cache

import cv2
import numpy as np

from atrlib.compiled import jit
from atrlib.features.localisation import centre_of_mass
from atrlib.features.scaling import WHITE, grey_levels

WINDOW = 72
# Directions, cells along a side, and pixels between cells. Shadows are seen at half resolution.
TARGET_GRID, SHADOW_GRID = (10, 12, 4.0), (6, 10, 3.6)
TARGET_LENGTH = TARGET_GRID[0] * TARGET_GRID[1] ** 2 // 2
SPIKE_RATIO = 1.3
SUITED_RADII = (9, 20)  # In pixels: targets that fill the grid of cells, and stay within it.
MOST_ENLARGED = 128  # Pixels a side. The window then still covers the middle half of the chip.


def target_window(
    chip: np.ndarray, zoom: float = 1.0, stretch: float = 1.0, despike: bool = True
) -> np.ndarray:
    """Return WINDOW pixels a side round the target, from 0 to 1.

    A window pixel spans `zoom` chip pixels across, and `zoom * stretch` along the rows.
    """
    chip = np.ascontiguousarray(chip, dtype=np.float32)
    row, col = _centre(chip, zoom)
    image = shrunk(_despiked(chip - min(chip.min(), 0)) if despike else chip, zoom)
    middle = (WINDOW - 1) / 2
    return warped(
        grey_levels(image) / WHITE, [[1, 0, col - middle], [0, stretch, row - stretch * middle]]
    )


def stretch(depression: float, usual: float) -> float:
    """Slant-range pixels to one at the `usual` depression; 1 if either angle is NaN."""
    ratio = math.cos(math.radians(depression)) / math.cos(math.radians(usual))
    return 1.0 if math.isnan(ratio) else min(max(ratio, 0.2), 5.0)


def window_box(chip: np.ndarray, zoom: float, stretch: float) -> tuple[float, float, float, float]:
    """The middle row, middle column, height and width of `target_window`, in the chip's pixels."""
    row, col = (np.add(_centre(np.ascontiguousarray(chip, np.float32), zoom), 0.5) * zoom) - 0.5
    return row, col, WINDOW * zoom * stretch, WINDOW * zoom


def shrunk(image: np.ndarray, zoom: float) -> np.ndarray:
    """Resize so that a pixel spans `zoom` of the image's, but to no less than 8 a side."""
    if zoom == 1:
        return image
    size = [max(round(side / zoom), 8) for side in image.shape[::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom > 1 else cv2.INTER_LINEAR)


def _centre(chip: np.ndarray, zoom: float) -> tuple[float, float]:
    return centre_of_mass(np.sqrt(grey_levels(shrunk(cv2.medianBlur(chip, 3), zoom))), level=0.3)


def suited_zoom(chips: list[np.ndarray]) -> float:
    """The one zoom that brings these chips' targets to the size of the grid of cells."""
    radius = np.percentile([target_radius(chip) for chip in chips], 75)
    side = np.median([max(chip.shape) for chip in chips])
    zoom = float(radius / np.mean(SUITED_RADII))
    if radius > SUITED_RADII[1]:
        return zoom
    # A target that fills its chip measures too small, as there is no clutter to set it against.
    if radius < min(SUITED_RADII[0], side / 7):
        return float(np.clip(side / MOST_ENLARGED, zoom, 1))
    return 1.0


def target_radius(chip: np.ndarray) -> float:
    """The distance from its middle that holds nine tenths of the chip's main bright region."""
    smooth = cv2.GaussianBlur(
        np.sqrt(grey_levels(chip, chip.size // 150)), (0, 0), max(chip.shape) / 50
    )
    bright = (smooth >= (np.median(smooth) + smooth.max()) / 2).astype(np.uint8)
    regions = cv2.connectedComponents(bright)[1]
    points = np.argwhere(regions == regions.flat[smooth.argmax()])
    return float(np.percentile(np.linalg.norm(points - points.mean(axis=0), axis=1), 90))


def turned(window: np.ndarray, degrees: float) -> np.ndarray:
    return warped(window, cv2.getRotationMatrix2D(((WINDOW - 1) / 2,) * 2, degrees, 1))


def outline_features(window: np.ndarray, shadow: float) -> np.ndarray:
    """Return two rows: the part that mirroring left to right keeps, and the part that it negates."""
    return edge_histograms(bright_silhouette(window), dark_silhouette(window)[0], shadow)


def bright_silhouette(window: np.ndarray) -> np.ndarray:
    """What stands above the clutter."""
    amplitude = np.sqrt(window)
    bright = _without_stray_patches(np.maximum(amplitude - median(amplitude), 0), 2)
    return cv2.GaussianBlur(bright, (0, 0), 1.2)


def dark_silhouette(window: np.ndarray) -> tuple[np.ndarray, float]:
    """What lies under the clutter, at half size, and how far under.

    That is a share of the clutter's amplitude: about 0.4 for a shadow, and 0.14 for speckle.
    """
    amplitude = np.sqrt(window)
    clutter = median(amplitude)
    depth = -cv2.resize(cv2.GaussianBlur(amplitude - clutter, (0, 0), 2), None, fx=0.5, fy=0.5)
    dark = _without_stray_patches(np.maximum(depth - 0.25 * depth.max(), 0), 2.5)
    deepest = cv2.GaussianBlur(np.maximum(depth, 0), (0, 0), 2).max()
    return dark, float(deepest / (clutter or 1))


def edge_histograms(bright: np.ndarray, dark: np.ndarray, shadow: float) -> np.ndarray:
    """`outline_features` of two silhouettes, the dark one with the weight `shadow`."""
    parts = [_histograms(bright, *TARGET_GRID, power=0.6)]
    if shadow:
        parts.append(shadow * _histograms(dark, *SHADOW_GRID, power=0.8))
    return np.hstack(parts)


def _without_stray_patches(image: np.ndarray, smoothing: float) -> np.ndarray:
    """Fade what is weak or small, as clutter is. A hard mask's edge would add false outlines."""
    support = cv2.GaussianBlur(image, (0, 0), smoothing) ** 2
    return image * support / (support + 0.09 * support.max() + np.float32(1e-30))


def _histograms(
    image: np.ndarray, directions: int, cells: int, step: float, power: float
) -> np.ndarray:
    pooling = _pooling(len(image), cells, step)
    planes = _by_direction(*cv2.cartToPolar(*_gradients(image)), directions)
    histograms = (pooling @ planes @ pooling.T) ** power
    histograms /= np.linalg.norm(histograms) * 2**0.5 + np.float32(1e-30)
    mirrored = histograms[(directions // 2 - np.arange(directions)) % directions, :, ::-1]
    left, right = histograms[..., : cells // 2].ravel(), mirrored[..., : cells // 2].ravel()
    return np.array([left + right, left - right])


@cache
def _pooling(side: int, cells: int, step: float) -> np.ndarray:
    centres = (side - 1) / 2 + step * (np.arange(cells) - (cells - 1) / 2)
    weights = np.exp(-0.5 * ((np.arange(side) - centres[:, None]) / (0.6 * step)) ** 2)
    weights[weights < 1e-6] = 0  # Denormal numbers would slow the products.
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def median(image: np.ndarray) -> np.float32:
    return np.partition(image, image.size // 2, axis=None)[image.size // 2]


def warped(image: np.ndarray, source: np.ndarray | list) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    matrix = np.array(source, dtype=float)
    return cv2.warpAffine(
        image, matrix, (WINDOW, WINDOW), flags=flags, borderMode=cv2.BORDER_REFLECT
    )


@jit
def _gradients(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Central differences across and down, and zero at the edges."""
    across, down = np.zeros_like(image), np.zeros_like(image)
    for row in range(len(image)):
        for col in range(image.shape[1] - 2):
            across[row, col + 1] = image[row, col + 2] - image[row, col]
    for row in range(len(image) - 2):
        for col in range(image.shape[1]):
            down[row + 1, col] = image[row + 2, col] - image[row, col]
    return across, down


@jit
def _by_direction(strength: np.ndarray, angle: np.ndarray, directions: int) -> np.ndarray:
    """(directions, rows, cols): each gradient shared between the two nearest directions."""
    rows, cols = strength.shape
    planes = np.zeros((directions, rows, cols), np.float32)
    for row in range(rows):
        for col in range(cols):
            position = angle[row, col] * np.float32(directions / (2 * np.pi))
            lower = min(int(position), directions - 1)
            upper = lower + 1 if lower + 1 < directions else 0
            share = min(position - np.float32(lower), np.float32(1))
            planes[lower, row, col] = strength[row, col] * (1 - share)
            planes[upper, row, col] = strength[row, col] * share
    return planes


def _despiked(chip: np.ndarray) -> np.ndarray:
    """Limit each pixel by its neighbours. A real scatterer is oversampled, and so never alone."""
    return _limited(cv2.copyMakeBorder(chip, 1, 1, 1, 1, cv2.BORDER_REFLECT_101))


@jit
def _limited(padded: np.ndarray) -> np.ndarray:
    rows, cols = padded.shape[0] - 2, padded.shape[1] - 2
    result = np.empty((rows, cols), np.float32)
    for row in range(rows):
        above, level, below = padded[row], padded[row + 1], padded[row + 2]
        for col in range(cols):
            first = second = third = np.float32(0)
            least = next_least = np.float32(3e38)
            for value in (
                above[col], above[col + 1], above[col + 2], level[col],
                level[col + 2], below[col], below[col + 1], below[col + 2],
            ):  # fmt: skip
                third, second = max(third, min(second, value)), max(second, min(first, value))
                next_least = min(next_least, max(least, value))
                first, least = max(first, value), min(least, value)
            result[row, col] = max(
                min(level[col + 1], SPIKE_RATIO * third), next_least / SPIKE_RATIO
            )
    return result
