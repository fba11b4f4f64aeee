"""SIFT keypoints, all of them or the salient ones (MSKD: Karine et al. 2018, section 2.1)."""

from typing import NamedTuple

import cv2
import numpy as np

from atrlib.features.scaling import to_bytes

DESCRIPTOR_LENGTH = 128
MASK_READINGS = ("keypoints", "background")


class Keypoints(NamedTuple):
    frames: np.ndarray  # (n, 4) float32: row, col and diameter in pixels, direction in degrees
    descriptors: np.ndarray  # (n, 128) uint8


def sift_keypoints(
    grey: np.ndarray, mask: np.ndarray | None = None, reading: str = "keypoints"
) -> Keypoints:
    """Detect and describe the keypoints of an image in grey levels 0-255.

    With a mask, `reading="keypoints"` keeps those inside it, and `reading="background"` sets
    the pixels outside it to zero before detection.
    """
    if reading not in MASK_READINGS:
        raise ValueError(f"The mask applies to one of {MASK_READINGS}, not {reading!r}.")
    if mask is not None and reading == "background":
        grey, mask = grey * mask, None
    found, descriptors = cv2.SIFT.create().detectAndCompute(
        to_bytes(grey), None if mask is None else mask.astype(np.uint8)
    )
    frames = [(point.pt[1], point.pt[0], point.size, point.angle) for point in found]
    return Keypoints(
        np.array(frames, dtype=np.float32).reshape(-1, 4),
        np.array(descriptors if found else [], dtype=np.uint8).reshape(-1, DESCRIPTOR_LENGTH),
    )
