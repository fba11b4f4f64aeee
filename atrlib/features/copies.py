"""Outlines of a target and of virtual copies of it: turned, partly hidden, or bare of its shadow."""

from collections.abc import Sequence

import cv2
import numpy as np

from atrlib.features import outlines
from atrlib.features.scaling import WHITE, grey_levels

SHADOW_WEIGHT = 0.35
SHADOW_DEPTHS = (0.14, 0.24)  # From what speckle alone gives to what only a shadow does.
HIDDEN_SHARES = (0.1, 0.45)
TURNS = {"turned": (3, 9), "swung": (9, 14), "hidden": (0, 9), "bare": (0, 9)}  # Degrees.
CLUTTER_SPREAD = 1.35  # Clutter up to this many times brighter is no more than scenes differ by.


def outline_copies(
    window: np.ndarray, kinds: Sequence[str], depression: float = np.nan, usual: float = np.nan
) -> np.ndarray:
    """(1 + kinds, 2, length) outline features: of the window, then of one copy of each kind.

    A shadow counts only as far as it is plainly there, so a target without one is not judged by
    speckle. A window from a steeper `depression` than the `usual` one, in degrees, gets back the
    dimmer clutter and longer shadow that it would have had from there.
    """
    steeper = depression > usual
    if steeper:
        window = _calmed(window, min(CLUTTER_SPREAD * outlines.stretch(depression, usual) ** 3, 1))
    bright, (dark, depth) = outlines.bright_silhouette(window), outlines.dark_silhouette(window)
    if steeper:
        # A shadow ends half a footprint, and height / tangent, behind the target's middle.
        # A vehicle is about as high as half its footprint.
        reach = 1 + 1 / np.tan(np.deg2rad([depression, usual])).clip(0.05)
        dark = _moved(dark, np.diag([1, reach[0] / reach[1]]), np.zeros(2))
    presence = np.interp(depth, SHADOW_DEPTHS, (0, 1))
    found = [_features(bright, dark, presence)]
    if not kinds:
        return np.array(found)
    clutter, middle = _clutter(window), _centroid(bright)
    # Seeded by the window, a chip gets the same copies wherever it stands in the set.
    rng = np.random.default_rng(int(window.sum(dtype=float) * 4))
    for index, choice in enumerate(kinds):
        kind = choice.split(" or ")[rng.integers(2)] if " or " in choice else choice
        seen, shift = bright, np.zeros(2)
        if kind in ("hidden", "bare"):
            lost = (
                _bite(bright, rng)
                if kind == "hidden"
                else ~_on_target(bright, rng.uniform(0.15, 0.4), 3)
            )
            copy = grey_levels(np.where(lost, clutter, window)) / WHITE
            seen = outlines.bright_silhouette(copy)
            shift = _centroid(seen) - middle
        degrees = rng.uniform(*TURNS[kind]) * (-1) ** index
        turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
        moved = _moved(seen, turn, shift), _moved(dark, turn, shift / 2)
        found.append(_features(*moved, 0 if kind == "bare" else presence))
    return np.array(found)


def _features(bright: np.ndarray, dark: np.ndarray, presence: float) -> np.ndarray:
    features = outlines.edge_histograms(bright, dark, SHADOW_WEIGHT)
    features[:, outlines.TARGET_LENGTH :] *= presence
    return features


def _calmed(window: np.ndarray, gain: float) -> np.ndarray:
    """Dim the clutter and the shadow, and leave the target as it is."""
    smooth = cv2.GaussianBlur(np.sqrt(window), (0, 0), 1.5)
    above = smooth - outlines.median(smooth)
    target = np.clip(2.5 * above / (above.max() or 1) - 0.3, 0, 1)
    return window * (target + (1 - target) * gain)


def _bite(bright: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A disc that covers part of the target from a random side: mostly just where the target is."""
    axis = np.arange(len(bright), dtype=np.float32) - len(bright) / 2
    angle, reach = rng.uniform((0, 8), (2 * np.pi, 30))
    row, col = np.float32(reach * np.sin(angle)), np.float32(reach * np.cos(angle))
    distance = (axis[:, None] - row) ** 2 + (axis - col) ** 2
    covered = np.sort(distance[bright >= 0.35 * bright.max()])
    disc = distance < covered[int(rng.uniform(*HIDDEN_SHARES) * len(covered))]
    return disc & _on_target(bright, 0.35, 5 if rng.random() < 0.8 else 15)


def _on_target(bright: np.ndarray, level: float, grown: int) -> np.ndarray:
    mask = (bright >= level * bright.max()).astype(np.uint8)
    return cv2.dilate(mask, np.ones((grown, grown), np.uint8)).astype(bool)


def _clutter(window: np.ndarray) -> np.ndarray:
    """The window's last rows, where neither target nor shadow lies, repeated all over it."""
    return np.tile(window[-len(window) // 6 :, ::-1], (6, 1))


def _centroid(bright: np.ndarray) -> np.ndarray:
    moments = cv2.moments(np.maximum(bright - 0.3 * bright.max(), 0))
    return np.array([moments["m10"], moments["m01"]]) / (moments["m00"] or 1)


def _moved(image: np.ndarray, matrix: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Resample about the middle: the pixel at (x, y) shows what lay at matrix @ (x, y) + shift."""
    middle = np.full(2, (len(image) - 1) / 2)
    source = np.column_stack([matrix, middle + shift - matrix @ middle])
    return cv2.warpAffine(image, source, image.shape, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
