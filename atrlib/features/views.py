"""Views of a chip beside its outline: short vectors that mirroring left to right leaves alone.

Each takes non-negative magnitudes of any size. All but `level` ignore the gain.
"""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from atrlib.compiled import jit
from atrlib.features.localisation import centre_of_mass
from atrlib.features.outlines import median, shrunk

QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995, 1])
DIRECTIONS, WAVELET_SIDE = 6, 9
PATCH_SIDE, PATTERNS = 8, 64
TARGET_SIDE = 64
TINY = np.float32(1e-12)


def target_weights(chip: np.ndarray) -> np.ndarray:
    """Near 1 where a chip is well above its clutter, and near 0 elsewhere."""
    smooth = _blurred(np.sqrt(_relative(chip)), 2)
    excess = np.square(np.square(np.maximum(smooth - median(smooth), 0)))
    return excess / (excess + 0.0064 * excess.max() + TINY)


def target_alone(bands: np.ndarray, stretch: float) -> np.ndarray:
    """TARGET_SIDE pixels a side round the target of each band, with the clutter faded to zero."""
    weights = target_weights(np.mean([_relative(band) for band in bands], axis=0))
    (row, col), middle = centre_of_mass(weights), TARGET_SIDE // 2
    source = np.array(
        [[1, 0, round(col) - middle], [0, stretch, round(row) - stretch * middle]], float
    )
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (TARGET_SIDE,) * 2
    return np.array([cv2.warpAffine(band * weights, source, size, flags=flags) for band in bands])


def rim_share(chip: np.ndarray) -> float:
    """How much target the outer eighth of a chip holds: 0 for a lone target, near 1 for a scene."""
    weights, rim = target_weights(chip), np.ones(chip.shape, bool)
    rows, cols = np.floor_divide(chip.shape, 8)
    rim[rows:-rows, cols:-cols] = False
    return float(weights[rim].mean() / (weights.mean() + TINY))


def level(chip: np.ndarray) -> np.ndarray:
    """Log quantiles at four blurs, in the chip's own units, which matter if it is calibrated."""
    return contrast(chip) + np.log(chip.mean() or 1)


def contrast(chip: np.ndarray) -> np.ndarray:
    """The same quantiles, as multiples of the chip's mean."""
    image = _relative(chip)
    half = cv2.pyrDown(image)
    images = image, _blurred(image, 1), _blurred(half, 1.1), _blurred(cv2.pyrDown(half), 1.4)
    found = [np.sort(each, axis=None)[(QUANTILES * (each.size - 1)).astype(int)] for each in images]
    return np.log(np.concatenate(found) + 0.01)


def spectrum(chip: np.ndarray) -> np.ndarray:
    """Log power in 16 x 16 bands of frequency: the grain of the speckle, and regular structure."""
    root = np.sqrt(_relative(chip))
    side = 64 if max(chip.shape) <= 64 else 128 * int(np.ceil(max(chip.shape) / 128))
    half = side // 2
    power = np.abs(fft.rfft2(root - root.mean(), (side, side))[:, :half]) ** 2 / chip.size
    folded = power[:half] + power[-np.arange(half)]
    bands = cv2.resize(_blurred(folded, side / 85), (16, 16), interpolation=cv2.INTER_AREA)
    return np.log(bands + 1e-3).ravel()


def texture(chip: np.ndarray) -> np.ndarray:
    """The mean, spread and peak of wavelet moduli at four scales, and the moduli's own moduli."""
    image, parts = _logarithm(chip), []
    for _ in range(4):
        moduli = _moduli(image, 2 if image.size > 600 else 1)
        rows = moduli.reshape(DIRECTIONS, -1)
        means = rows.mean(axis=1)
        rows = rows / means[:, None]
        together = np.log(rows @ rows.T / rows.shape[1])
        summed = moduli.sum(axis=0) / means.sum()
        second = [_moduli(each, 2).mean(axis=(1, 2)) for each in (summed, cv2.pyrDown(summed))]
        by_direction = np.log([means, *second, rows.max(axis=1)])
        by_direction = np.vstack([by_direction, np.log(together.diagonal().clip(0) + 1e-3)])
        mirrored = by_direction[:, -np.arange(DIRECTIONS)]
        parts += [(by_direction + mirrored)[:, : DIRECTIONS // 2 + 1], np.sort(by_direction)]
        parts.append(
            np.array([together.trace(k) + together.trace(DIRECTIONS - k) for k in (1, 2, 3)])
        )
        image = cv2.pyrDown(image)
    return np.concatenate([part.ravel() for part in parts])


def patterns(chip: np.ndarray) -> np.ndarray:
    """How well and how often patches, at three scales, match fixed random patterns."""
    image, parts = _logarithm(chip), []
    for zoom in 1, 2, 4:
        small = shrunk(image, zoom)
        step = int(np.clip(np.sqrt(small.size) / 20, 1, 4))
        patches = sliding_window_view(small, (PATCH_SIDE,) * 2)[::step, ::step]
        patches = patches.reshape(-1, PATCH_SIDE**2)
        patches = patches - patches.mean(axis=1, keepdims=True)
        energy = np.einsum("ij,ij->i", patches, patches)
        pooled = _pooled(patches @ _patterns(), 1 / np.sqrt(energy + energy.mean() + TINY))
        parts.append(pooled[:, :PATTERNS] + pooled[:, PATTERNS:])
    return np.ravel(parts)


def shape(chip: np.ndarray) -> np.ndarray:
    """Length, width, area, strength and direction of what exceeds each of four thresholds."""
    image = _relative(chip)
    smooth = _blurred(np.log1p(image), 1)
    floor, parts = median(smooth), []
    for share in 0.2, 0.35, 0.5, 0.7:
        above = np.maximum(smooth - floor - share * (smooth.max() - floor), 0)
        moments = cv2.moments(np.sqrt(above))
        across, down, skew = (moments[m] / (moments["m00"] or 1) for m in ("mu20", "mu02", "mu11"))
        spread, area = np.hypot(across - down, 2 * skew), np.count_nonzero(above)
        axes = (across + down + spread) / 2, (across + down - spread) / 2
        strength = image[above > 0].sum() / max(area, 1)
        parts += [*np.log(np.array([across, down, *axes, area, strength]) + 0.3)]
        parts += [(across - down) / (spread + 0.1), abs(2 * skew) / (spread + 0.1)]
    return np.array(parts)


def pose(chip: np.ndarray) -> np.ndarray:
    """The target turned onto its long axis and folded, so that its heading does not matter."""
    image = _relative(chip)
    root = _blurred(np.sqrt(np.maximum(image - median(image), 0)), 1)
    moments = cv2.moments(np.maximum(root - 0.25 * root.max(), 0))
    middle = np.array([moments["m10"], moments["m01"]]) / (moments["m00"] or 1)
    angle = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    turn = 2 * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    source = np.column_stack([turn, middle - turn @ (15.5, 7.5)])
    level = cv2.warpAffine(root, source, (32, 16), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    folded = (level[:8] + level[:7:-1]) / (level.max() + TINY)
    left, right = folded[:, :16], folded[:, :15:-1]
    return np.ravel([left + right, np.abs(left - right)])


def band_ratios(bands: np.ndarray) -> np.ndarray:
    """For each of (band, row, col): its log share of the mean, and how that varies over the chip."""
    smooth = np.array([_blurred(band, 1.5) for band in _relative(bands)]).reshape(len(bands), -1)
    total = smooth.mean(axis=0)
    shares = np.log((smooth + 0.01) / (total + 0.01))[:, np.argsort(total)]
    cuts = (np.array([0.5, 0.9, 0.98]) * len(total)).astype(int)
    parts = [[part.mean(axis=1), part.std(axis=1)] for part in np.split(shares, cuts, axis=1)]
    return np.ravel(parts)


VIEWS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    view.__name__: view for view in (level, contrast, spectrum, texture, patterns, shape, pose)
}


def _relative(chip: np.ndarray) -> np.ndarray:
    return chip / (chip.mean() or 1)


def _logarithm(chip: np.ndarray) -> np.ndarray:
    return np.log(_relative(chip) + np.float32(0.3))


def _blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _moduli(image: np.ndarray, step: int) -> np.ndarray:
    rim = WAVELET_SIDE // 2
    padded = cv2.copyMakeBorder(image, rim, rim, rim, rim, cv2.BORDER_REFLECT)
    return _filtered(padded, _wavelets(), step)


@cache
def _wavelets() -> np.ndarray:
    """(side, side, 16): the real parts of Morlet wavelets from 0, and the imaginary ones from 8."""
    rows, cols = np.indices((WAVELET_SIDE,) * 2)[..., None] - WAVELET_SIDE // 2
    angles = np.pi * np.arange(8) / DIRECTIONS
    envelope = np.exp(-(rows**2 + cols**2) / (2 * 1.6**2))
    waves = envelope * np.exp(1.7j * (cols * np.cos(angles) + rows * np.sin(angles)))
    waves -= envelope * waves.sum(axis=(0, 1)) / envelope.sum()
    return np.dstack([waves.real, waves.imag]).astype(np.float32)


@cache
def _patterns() -> np.ndarray:
    """(pixels, 2 * PATTERNS) smooth patterns, and their mirror images."""
    rng = np.random.RandomState(0)  # NumPy never changes this stream, and saved models rest on it.
    noise = rng.standard_normal((PATTERNS, PATCH_SIDE, PATCH_SIDE))
    smooth = np.array([_blurred(image, rng.uniform(0.4, 1.2)) for image in noise])
    smooth -= smooth.mean(axis=(1, 2), keepdims=True)
    smooth /= np.linalg.norm(smooth, axis=(1, 2), keepdims=True)
    return np.vstack([smooth, smooth[..., ::-1]]).reshape(2 * PATTERNS, -1).T.astype(np.float32)


@jit
def _filtered(padded: np.ndarray, wavelets: np.ndarray, step: int) -> np.ndarray:
    rows, cols = (padded.shape[0] - WAVELET_SIDE) // step, (padded.shape[1] - WAVELET_SIDE) // step
    moduli = np.empty((DIRECTIONS, rows + 1, cols + 1), np.float32)
    patches = np.empty(((rows + 1) * (cols + 1), WAVELET_SIDE**2), np.float32)
    for index in range(len(patches)):
        top, left = index // (cols + 1) * step, index % (cols + 1) * step
        for row in range(WAVELET_SIDE):
            for col in range(WAVELET_SIDE):
                patches[index, row * WAVELET_SIDE + col] = padded[top + row, left + col]
    sums = patches @ wavelets.reshape(-1, 16)
    flat = moduli.reshape(DIRECTIONS, -1)
    for index in range(len(patches)):
        for k in range(DIRECTIONS):
            flat[k, index] = np.sqrt(sums[index, k] ** 2 + sums[index, k + 8] ** 2) + 1e-4
    return moduli


@jit
def _pooled(matches: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """For each pattern and its negative: the best match, and the root of the mean clear match."""
    pooled = np.zeros((4, matches.shape[1]), np.float32)
    best, worst, likes, unlikes = pooled[0], pooled[1], pooled[2], pooled[3]
    clear, zero = np.float32(0.1), np.float32(0)
    for patch in range(len(matches)):
        for pattern in range(matches.shape[1]):
            match = matches[patch, pattern] * gains[patch]
            best[pattern], worst[pattern] = max(best[pattern], match), max(worst[pattern], -match)
            likes[pattern] += max(match - clear, zero)
            unlikes[pattern] += max(-match - clear, zero)
    pooled[2:] = np.sqrt(pooled[2:] / len(matches))
    return pooled
