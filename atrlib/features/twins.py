"""Twins: copies of one image, known by the speckle that they share.

A chip's fingerprint is the fine structure of its pixels' ranks, which no gain or tone curve
changes. The fingerprint's autocorrelation, which no shift changes, picks a few candidates, and
the correlation of two fingerprints where they overlap decides.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from scipy.cluster.hierarchy import DisjointSet

from atrlib import parallel

FRAME = 128  # A larger chip is judged by its centre.
HALF = FRAME // 2  # Fingerprints keep under 1/4 cycle a pixel, so half the samples hold them.
LAGS = 31
CANDIDATES = 32
# Repeated passes over one MSTAR vehicle share some speckle too, and stay under these correlations.
SAME_SPECKLE, SAME_TARGET = 0.68, 0.68
SAME_WHEN_RESIZED = 0.82  # Shrinking leaves only the coarse speckle, which passes share most.
LEAST_OVERLAP = 0.4  # Of the smaller chip. Neighbouring tiles of one scene are not twins.

_LOW_ROWS = np.r_[: HALF // 2, -HALF // 2 : 0]
_RADIUS = np.hypot(fft.fftfreq(HALF)[:, None], fft.rfftfreq(HALF)).astype(np.float32)


class Fingerprint(NamedTuple):
    detail: np.ndarray  # (2, HALF, HALF), each of unit length: of the ranks, and of the roots.
    lags: np.ndarray  # (2, LAGS, LAGS), of unit length: down and to the right, and to the left.
    sides: np.ndarray  # Rows and columns of the frame that the chip fills.

    def of(self, chip: int) -> "Fingerprint":
        """One of a stack."""
        return Fingerprint(self.detail[chip], self.lags[chip], self.sides[chip])


def twins(chips: ArrayLike) -> np.ndarray:
    """Give each chip a group number, from 0, that it shares with its copies.

    A copy may have another gain, tone curve or compression, and be shifted, cropped, flipped,
    turned by right angles or resized. Zero borders are ignored. Other views of one target are not
    twins, since their speckle differs.

    Parameters
    ----------
    chips : (chip, row, col) or (chip, channel, row, col), real or complex

    Examples
    --------
    >>> chips = np.random.default_rng(0).rayleigh(size=(3, 64, 64))
    >>> chips[2] = np.sqrt(chips[0, ::-1])
    >>> twins(chips)
    array([0, 1, 0])
    """
    pixels = np.asarray(chips)
    if not pixels.ndim or not all(np.ndim(c) in (2, 3) and np.isfinite(c).all() for c in pixels):
        raise ValueError("twins needs finite pixels over (chip, [channel,] row, col).")
    contents = [_content(chip) for chip in pixels]
    judged = [index for index, image in enumerate(contents) if image.size and np.ptp(image) > 0]
    images, groups = [contents[index] for index in judged], DisjointSet(range(len(judged)))
    if len(images) > 1:
        _join(groups, images, resized=False)
    if len({image.shape for image in images}) > 1:
        _join(groups, images, resized=True)
    firsts = np.arange(len(pixels))
    for members in groups.subsets():
        firsts[[judged[member] for member in members]] = judged[min(members)]
    return np.unique(firsts, return_inverse=True)[1]


def _content(chip: np.ndarray) -> np.ndarray:
    image = np.abs(chip) if np.iscomplexobj(chip) else chip
    image = image.sum(axis=0) if image.ndim == 3 else image
    rows, cols = np.flatnonzero(image.any(axis=1)), np.flatnonzero(image.any(axis=0))
    return image[rows[0] : rows[-1] + 1, cols[0] : cols[-1] + 1] if len(rows) else image


def _join(groups: DisjointSet, images: list[np.ndarray], resized: bool) -> None:
    """Merge the groups of matching chips: at their own scale, or all brought to one size."""
    prints, shapes = _fingerprints(images, resized), np.sort([image.shape for image in images])
    lags = prints.lags.reshape(len(images), -1)
    for first, others in enumerate(_candidates(prints.lags)):
        if resized:  # Chips of about one size have been compared already.
            others = others[np.abs(np.log(shapes[others] / shapes[first])).max(axis=1) > 0.02]
        turns = _turns(prints.of(first))
        likeness = lags[others] @ np.array([turn.lags.ravel() for turn in turns]).T
        best = likeness.max(axis=1)
        for rank, index in enumerate(np.argsort(-best)):
            # Chance likeness is about 0.1, so all but the first few need more than that.
            if best[index] < (0.1 if rank < 3 else 0.2):
                break
            second = others[index]
            if not groups.connected(first, second):
                area = min(images[first].size, images[second].size)
                if _match(turns[likeness[index].argmax()], prints.of(second), area, resized):
                    groups.merge(first, second)


def _fingerprints(images: list[np.ndarray], resized: bool) -> Fingerprint:
    """In one stack, since the memory of many small arrays would not go back to the system."""
    first = _fingerprint(images[0], resized)
    stack = Fingerprint(*(np.empty((len(images), *part.shape), part.dtype) for part in first))

    def fill(block: range) -> None:
        for i in block:
            stack.detail[i], stack.lags[i], stack.sides[i] = _fingerprint(images[i], resized)

    list(parallel.map_blocks(fill, range(len(images)), local=True))
    return stack


def _fingerprint(image: np.ndarray, resized: bool) -> Fingerprint:
    image = image.astype(np.float32)
    if resized:
        image = cv2.resize(image, (HALF, HALF), interpolation=cv2.INTER_AREA)
    top, left = (max(side - FRAME, 0) // 2 for side in image.shape)
    image = image[top : top + FRAME, left : left + FRAME]
    # Ranks also keep the bright target, which other views share, from outweighing the speckle.
    _, levels, counts = np.unique(image, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2).astype(np.float32)[levels].reshape(image.shape)
    frames, (rows, cols) = np.zeros((2, FRAME, FRAME), np.float32), image.shape
    top, left = (FRAME - rows) // 2, (FRAME - cols) // 2
    for frame, view in zip(frames, (ranks, np.sqrt(image - image.min())), strict=True):
        view = _unit(view - view.mean())
        frame[top : top + rows, left : left + cols] = view - cv2.GaussianBlur(view, (0, 0), 3)

    spectra = fft.rfft2(frames)[:, _LOW_ROWS, : HALF // 2 + 1]
    roots = np.sqrt(np.abs(spectra)) + 1e-9
    detail = np.array([_unit(view) for view in fft.irfft2(spectra / roots * (_RADIUS < 0.5))])
    # Without its envelope, which the sensor sets, the spectrum is the chip's own.
    ripple = roots[0] / cv2.GaussianBlur(roots[0], (0, 0), 3) - 1
    lags = fft.irfft2(ripple * (_RADIUS < 0.5))[1 : LAGS + 1]
    lags = np.array([lags[:, 1 : LAGS + 1], lags[:, : -LAGS - 1 : -1]])
    return Fingerprint(detail, _unit(lags), np.array(image.shape))


def _unit(values: np.ndarray) -> np.ndarray:
    return values / (np.linalg.norm(values) or 1)


def _turns(chip: Fingerprint) -> list[Fingerprint]:
    """A chip mirrored and transposed. Half turns leave the lags as they are: `_match` tries them."""
    both = chip, Fingerprint(chip.detail.swapaxes(1, 2), chip.lags.swapaxes(1, 2), chip.sides[::-1])
    return [
        *both,
        *(Fingerprint(detail[:, ::-1], lags[::-1], sides) for detail, lags, sides in both),
    ]


def _candidates(lags: np.ndarray) -> np.ndarray:
    """For each chip, those most alike in the part of their lags that no flip or turn changes."""
    upper = np.triu_indices(LAGS)
    folded = (own.sum(axis=0) for own in lags)
    keys = np.array([_unit((own + own.T)[upper]) for own in folded])
    count = min(CANDIDATES + 1, len(keys))

    def nearest(block: np.ndarray) -> np.ndarray:
        return np.argpartition(block @ keys.T, -count, axis=1)[:, -count:].copy()

    return np.concatenate(list(parallel.map_blocks(nearest, keys, 256, local=True)))


def _match(first: Fingerprint, second: Fingerprint, pixels: int, resized: bool) -> bool:
    surface = _correlations(first.detail[0], second.detail[0])
    peak = np.unravel_index(surface.argmax(), surface.shape)
    shift = np.abs((np.array(peak[1:]) + HALF) % FRAME - HALF)
    common = np.minimum(first.sides, second.sides)
    overlap = np.clip((first.sides + second.sides) / 2 - shift + 2, 0, common).prod()
    areas = first.sides.prod(), second.sides.prod()
    if overlap < LEAST_OVERLAP * min(areas):
        return False
    speckle = surface[peak] * np.sqrt(np.prod(areas)) / overlap
    # Like targets and shadows agree a little, and few pixels agree easily by chance.
    by_chance = np.tanh(0.28 + 900 / min(overlap, pixels))
    if by_chance > 0.98:
        return bool(surface[peak] > 0.99)
    if speckle < by_chance:
        return False
    if resized:
        return bool(speckle > SAME_WHEN_RESIZED)
    if speckle > SAME_SPECKLE:
        return True
    # Compression leaves little of a dark background, and then the target must agree as well.
    return bool(_correlations(first.detail[1], second.detail[1])[peak] > SAME_TARGET)


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(2, FRAME, FRAME): at every shift by whole pixels, upright and half turned."""
    one, other = fft.rfft2(np.array([first, second]))
    products = np.zeros((2, FRAME, HALF + 1), np.complex64)
    products[:, _LOW_ROWS, : HALF // 2 + 1] = one * other.conj(), (one * other).conj()
    return (FRAME / HALF) ** 2 * fft.irfft2(products)
