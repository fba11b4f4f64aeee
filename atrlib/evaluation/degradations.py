"""Changes to one chip's magnitudes. Each returns the chip in its own units."""

import cv2
import numpy as np
from numpy.random import Generator

from atrlib.data.chips import centred
from atrlib.features.scaling import WHITE, white_level
from atrlib.features.segmentation import CLUTTER, TARGET, grown, segment

MARGIN = 2  # Pixels kept round a region, for the blur of its edge.


def gaussian(chip: np.ndarray, rng: Generator, psnr: float, peak: str = "brightest") -> np.ndarray:
    """Add Gaussian noise for a peak signal-to-noise ratio in dB, measured before clipping."""
    return _added(chip, rng.standard_normal(chip.shape, dtype=np.float32) / 10 ** (psnr / 20), peak)


def rayleigh(chip: np.ndarray, rng: Generator, sigma: float, peak: str = "brightest") -> np.ndarray:
    """Add Rayleigh noise, with `sigma` in grey levels of which the peak is 255."""
    return _added(chip, rng.rayleigh(sigma, chip.shape) / WHITE, peak)


def speckle(chip: np.ndarray, rng: Generator, looks: float) -> np.ndarray:
    """Multiply the intensity by Gamma noise of mean 1; fewer looks are noisier."""
    if looks <= 0:
        raise ValueError("looks must be positive")
    return chip * np.sqrt(rng.gamma(looks, 1 / looks, chip.shape))


def impulse(chip: np.ndarray, rng: Generator, share: float) -> np.ndarray:
    """Replace a share of the pixels by uniform noise over the chip's range."""
    hit = rng.random(chip.shape) < _checked_share(share)
    return np.where(hit, rng.uniform(chip.min(), chip.max(), chip.shape), chip)


def shift(chip: np.ndarray, rng: Generator, pixels: int) -> np.ndarray:
    """Move the chip by up to `pixels` along each axis, mirroring it into the gap."""
    top, left = rng.integers(0, 2 * pixels + 1, size=2)
    return np.pad(chip, pixels, mode="symmetric")[
        top : top + len(chip), left : left + chip.shape[1]
    ]


def transposed(chip: np.ndarray, rng: Generator) -> np.ndarray:
    """Swap range and cross-range, as a reader with the other convention would."""
    return _fitted(chip.T, chip.shape)


def rescaled(chip: np.ndarray, rng: Generator, factor: float) -> np.ndarray:
    """Enlarge or shrink the scene, as another pixel spacing would."""
    if not 0.1 <= factor <= 10:
        raise ValueError("the factor must be from 0.1 to 10")
    smoothing = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return _fitted(cv2.resize(chip, None, None, factor, factor, smoothing), chip.shape)


def power(chip: np.ndarray, rng: Generator, exponent: float) -> np.ndarray:
    """Render the chip with another tone curve: 0.5 is a square root, 2 is intensity."""
    if exponent <= 0:
        raise ValueError("the exponent must be positive")
    black = min(chip.min(), 0)
    span = (chip.max() - black) or 1
    return black + span * ((chip - black) / span) ** exponent


def occlusion(chip: np.ndarray, rng: Generator, share: float) -> np.ndarray:
    """Hide a share of the target under clutter, from a random side."""
    rows, cols = np.nonzero(segment(chip) == TARGET)
    angle = rng.uniform(0, 2 * np.pi)
    nearest = np.argsort(rows * np.sin(angle) + cols * np.cos(angle))
    first = nearest[: round(_checked_share(share) * len(rows))]
    hidden = np.zeros(chip.shape, dtype=bool)
    hidden[rows[first], cols[first]] = True
    return np.where(hidden, _made_clutter(chip, rng), chip)


def target_only(chip: np.ndarray, rng: Generator) -> np.ndarray:
    return np.where(grown(segment(chip) == TARGET, MARGIN), chip, _made_clutter(chip, rng))


def target_and_shadow(chip: np.ndarray, rng: Generator) -> np.ndarray:
    return np.where(_foreground(chip), chip, _made_clutter(chip, rng))


def clutter_only(chip: np.ndarray, rng: Generator) -> np.ndarray:
    """Keep the real background alone: a method that reads the target should fall to chance."""
    return np.where(grown(_foreground(chip), 2 * MARGIN), _made_clutter(chip, rng), chip)


def with_clutter(chip: np.ndarray, donor: np.ndarray, level: str) -> np.ndarray:
    """Set a chip's target and shadow in another's clutter, at the "own" or the "donor" level."""
    if level not in ("own", "donor"):
        raise ValueError(f"The clutter's level is 'own' or 'donor', not {level!r}.")
    donor = _fitted(donor, chip.shape)
    if level == "own" and np.median(donor) > 0:
        donor = np.minimum(donor * (np.median(chip) / np.median(donor)), chip.max())
    # The donor's own target gives way to clutter from its far side, or to the mean level.
    taken, half = grown(_foreground(donor), 2 * MARGIN), np.floor_divide(donor.shape, 2)
    clutter = np.where(taken, np.median(donor), donor)
    clutter = np.where(taken, np.roll(clutter, half, axis=(0, 1)), clutter)
    return np.where(_foreground(chip), chip, clutter)


def _added(chip: np.ndarray, noise: np.ndarray, peak: str) -> np.ndarray:
    """Add noise given as a share of the peak, and clip to it.

    The peak is the "brightest" pixel, or the level at which the methods' scaling is "saturated".
    """
    if peak not in ("brightest", "saturated"):
        raise ValueError(f"the peak is 'brightest' or 'saturated', not {peak!r}")
    black = min(chip.min(), 0)
    white = chip.max() if peak == "brightest" else black + white_level(chip - black)
    return (np.minimum(chip, white) + (white - black) * noise).clip(black, white)


def _fitted(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Crop about the centre, or extend by reflection."""
    margins = np.maximum(np.subtract(shape, image.shape), 0)[:, None]
    return centred(np.pad(image, margins, mode="symmetric"), (shape[0], shape[1]))


def _foreground(chip: np.ndarray) -> np.ndarray:
    return grown(segment(chip) != CLUTTER, MARGIN)


def _made_clutter(chip: np.ndarray, rng: Generator) -> np.ndarray:
    """Fresh speckle at the chip's median level, with the grain of 1.5 pixels to a resolution cell."""
    field = cv2.GaussianBlur(rng.standard_normal((*chip.shape, 2), dtype=np.float32), (0, 0), 0.7)
    magnitude = np.hypot(field[..., 0], field[..., 1])
    return np.minimum(magnitude * (np.median(chip) / np.median(magnitude)), chip.max())


def _checked_share(share: float) -> float:
    if not 0 <= share <= 1:
        raise ValueError("the share must be from 0 to 1")
    return share
