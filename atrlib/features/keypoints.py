"""SIFT keypoints, all of them or the salient ones (MSKD: Karine et al. 2018, section 2.1)."""

from typing import NamedTuple

import cv2
import numpy as np

from atrlib.features.scaling import to_bytes

DESCRIPTOR_LENGTH = 128
CONTRAST = 0.04  # OpenCV's default.
MASK_READINGS = ("keypoints", "background")


class Keypoints(NamedTuple):
    frames: np.ndarray  # (n, 4) float32: row, col and diameter in pixels, direction in degrees
    descriptors: np.ndarray  # (n, 128) uint8


def sift_keypoints(
    grey: np.ndarray,
    mask: np.ndarray | None = None,
    reading: str = "keypoints",
    doubled: bool = False,
    contrast: float = CONTRAST,
) -> Keypoints:
    """Detect and describe the keypoints of a (rows, cols) image in grey levels 0-255.

    mask: booleans of the same shape. `reading="keypoints"` keeps the keypoints inside it, and
        `reading="background"` sets the pixels outside it to zero before detection.
    doubled: start from the image enlarged twice, as OpenCV does. On SAR that octave is mostly
        speckle.
    contrast: OpenCV's threshold under which a keypoint is too faint; 0 keeps all.

    >>> frames, descriptors = sift_keypoints(grey, salient_mask(saliency_map(grey)))
    """
    if reading not in MASK_READINGS:
        raise ValueError(f"The mask applies to one of {MASK_READINGS}, not {reading!r}.")
    if mask is not None and reading == "background":
        grey, mask = grey * mask, None
    sift = cv2.SIFT.create(contrastThreshold=contrast)
    inside = None if mask is None else mask.astype(np.uint8)
    if doubled:
        found, descriptors = sift.detectAndCompute(to_bytes(grey), inside)
    else:
        found = _detect_undoubled(sift, grey)
        if inside is not None:
            found = [p for p in found if inside[int(p.pt[1] + 0.5), int(p.pt[0] + 0.5)]]
        found, descriptors = sift.compute(to_bytes(grey), found) if found else ([], np.empty(0))
    frames = [(point.pt[1], point.pt[0], point.size, point.angle) for point in found]
    return Keypoints(
        np.array(frames, dtype=np.float32).reshape(-1, 4),
        np.array(descriptors if found else [], dtype=np.uint8).reshape(-1, DESCRIPTOR_LENGTH),
    )


def _detect_undoubled(sift: cv2.SIFT, grey: np.ndarray) -> list[cv2.KeyPoint]:
    """OpenCV always doubles its input, so it gets the image halved.

    Halving and doubling blur by one pixel, which is just what SIFT takes a doubled image to have,
    so the first octave is the one at the image's own size.
    """
    half = cv2.resize(np.asarray(grey, np.float32), None, None, 0.5, 0.5, cv2.INTER_AREA)
    found = list(sift.detect(to_bytes(half)))
    for point in found:
        point.pt, point.size = (2 * point.pt[0], 2 * point.pt[1]), 2 * point.size
        layer, octave = divmod(point.octave, 256)  # The octave is a signed byte.
        point.octave = 256 * layer + (octave + 1) % 256
    return found
