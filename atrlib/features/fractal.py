"""Fractal coding by a partitioned iterated function system (Fursov et al. 2017, Eq. 1).

Each range block is approximated by a domain block of twice its side: shrunk, turned by one of the
eight isometries of the square, multiplied by a contrast and raised by a brightness.
"""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from atrlib.compiled import jit

MAX_CONTRAST = 0.8  # Under 1, so every code is a contraction and has one attractor.
ISOMETRIES = 8
CHUNK = 512  # Domains searched together, so that they stay in the first-level cache.
PRECISION = 1e-6  # Decoding stops when no pixel moves by this share of the largest brightness.


class FractalCode(NamedTuple):
    """For each of the (blocks, blocks) range blocks, the map that draws it."""

    domain: np.ndarray  # Row-major index in the (blocks / 2, blocks / 2) grid of domain blocks.
    isometry: np.ndarray
    contrast: np.ndarray
    brightness: np.ndarray


def block_means(image: np.ndarray, size: int) -> np.ndarray:
    """Average a square image down to `size` x `size`."""
    return cv2.resize(np.asarray(image, np.float32), (size, size), interpolation=cv2.INTER_AREA)


def fractal_encode(image: np.ndarray, blocks: int = 32) -> FractalCode:
    """Find the least-squares map of each range block, over every domain block and isometry."""
    image = np.asarray(image, dtype=np.float32)
    if image.shape != (len(image),) * 2 or blocks < 2 or blocks % 2 or len(image) % blocks:
        raise ValueError(
            f"An image of shape {image.shape} does not divide into {blocks} x {blocks} range blocks: "
            "it must be square, and `blocks` an even divisor of its side."
        )
    side = len(image) // blocks
    ranges, range_means = _centred(image.ravel()[_block_pixels(blocks, side)])
    shrunk = block_means(image, len(image) // 2)
    domains, domain_means = _centred(shrunk.ravel()[_domain_pixels(blocks, side)])
    best = np.zeros(len(ranges), np.int64)
    if side > 1:  # A single pixel is all brightness, so any domain serves.
        best = (_search_2_by_2 if side == 2 else _search)(ranges, domains)
    chosen = domains[best]
    slopes = np.einsum("ij,ij->i", ranges, chosen) / np.einsum("ij,ij->i", chosen, chosen).clip(
        1e-30
    )
    contrast = slopes.clip(-MAX_CONTRAST, MAX_CONTRAST)
    maps = *divmod(best, ISOMETRIES), contrast, range_means - contrast * domain_means[best]
    return FractalCode(*(values.reshape(blocks, blocks) for values in maps))


def fractal_decode(
    code: FractalCode,
    size: int | None = None,
    iterations: int | None = None,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """Iterate a code to its attractor, at `size` pixels a side (by default one for each block).

    `iterations` stops early, and `start` replaces the black first image.
    """
    blocks = len(code.domain)
    size = size or blocks
    side = math.ceil(size / blocks)
    image = (
        np.zeros((side * blocks,) * 2, np.float32)
        if start is None
        else block_means(start, side * blocks)
    )
    _iterate(
        image,
        _block_pixels(blocks, side),
        _domain_pixels(blocks, side)[(code.domain * ISOMETRIES + code.isometry).ravel()],
        code.contrast.ravel(),
        code.brightness.ravel(),
        1000 if iterations is None else iterations,
        PRECISION * float(np.abs(code.brightness).max()),
    )
    return block_means(image, size)


def _centred(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows less their means, padded with zeros to a multiple of four, and the means."""
    pixels = rows.shape[1]
    means = np.einsum("ij->i", rows) / pixels
    padded = np.zeros((len(rows), 4 * math.ceil(pixels / 4)), np.float32)
    padded[:, :pixels] = rows - means[:, None]
    return padded, means


@cache
def _block_pixels(blocks: int, side: int) -> np.ndarray:
    """Flat indices of the (block, pixel) entries of an image of blocks x blocks squares."""
    grid = np.arange((blocks * side) ** 2).reshape(blocks, side, blocks, side)
    return np.ascontiguousarray(grid.swapaxes(1, 2).reshape(blocks**2, -1))


@cache
def _domain_pixels(blocks: int, side: int) -> np.ndarray:
    """The same for each domain block under each isometry, in the image shrunk by two."""
    squares = _block_pixels(blocks // 2, side).reshape(-1, side, side)
    turned = [
        np.rot90(face, turns, axes=(1, 2))
        for face in (squares, squares[:, :, ::-1])
        for turns in range(4)
    ]
    return np.ascontiguousarray(np.stack(turned, axis=1).reshape(-1, side**2))


@jit
def _search(ranges: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """The index of each range block's best domain. Both have zero means and 4n pixels."""
    best, best_gain = np.zeros(len(ranges), np.int64), np.full(len(ranges), -1, np.int32)
    limit = np.float32(MAX_CONTRAST)
    for start in range(0, len(domains), CHUNK):
        columns = domains[start : start + CHUNK].T.copy()
        count, energies = columns.shape[1], (columns * columns).sum(axis=0)
        inverses = np.float32(1) / np.maximum(energies, np.float32(1e-30))
        products, gains = np.empty(count, np.float32), np.empty(count, np.int32)
        for r in range(len(ranges)):
            for p in range(0, len(columns), 4):
                a, b, c, e = ranges[r, p], ranges[r, p + 1], ranges[r, p + 2], ranges[r, p + 3]
                for d in range(count):
                    part = a * columns[p, d] + b * columns[p + 1, d]
                    part += c * columns[p + 2, d] + e * columns[p + 3, d]
                    products[d] = products[d] + part if p else part
            top = np.int32(0)
            for d in range(count):
                # The fall in squared error, at the best contrast within the limit.
                size = abs(products[d])
                slope = size * inverses[d]
                slope = slope if slope < limit else limit
                gain = np.float32(slope * (size + size - slope * energies[d]))
                # Floats of one sign sort as their bits do, and the maximum of integers vectorises.
                gains[d] = bits = gain.view(np.int32)
                top = max(top, bits)
            if top > best_gain[r]:
                first = np.int32(count - 1)
                for d in range(count):
                    first = np.int32(min(first, np.int32(d if gains[d] == top else count)))
                best_gain[r], best[r] = top, start + first
    return best


@jit
def _search_2_by_2(ranges: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """`_search` in an eighth of the steps: first the best block, and then its best isometry."""
    best = ISOMETRIES * _search(_upright(ranges), _upright(domains[::ISOMETRIES]))
    for r in range(len(ranges)):
        first, largest = best[r], 0.0
        for d in range(first, first + ISOMETRIES):
            product = 0.0
            for p in range(4):
                product += ranges[r, p] * domains[d, p]
            if abs(product) > largest:
                best[r], largest = d, abs(product)
    return best


@jit
def _upright(blocks: np.ndarray) -> np.ndarray:
    """2 x 2 blocks in a form whose inner product is the largest under any isometry and sign.

    Those can only negate a block's three Haar details, and swap the first two.
    """
    found = np.zeros(blocks.shape, np.float32)
    for i in range(len(blocks)):
        a, b, c, d = blocks[i, 0], blocks[i, 1], blocks[i, 2], blocks[i, 3]
        across, down = abs(a - b + c - d) / 2, abs(a + b - c - d) / 2
        found[i, 0], found[i, 1] = max(across, down), min(across, down)
        found[i, 2] = abs(a - b - c + d) / 2
    return found


@jit
def _iterate(
    image: np.ndarray,
    targets: np.ndarray,
    sources: np.ndarray,
    contrast: np.ndarray,
    brightness: np.ndarray,
    iterations: int,
    tolerance: float,
) -> None:
    half = len(image) // 2
    shrunk, flat = np.empty(half * half, np.float32), image.reshape(-1)
    for _ in range(iterations):
        for row in range(half):
            upper, lower = image[2 * row], image[2 * row + 1]
            for col in range(half):
                total = upper[2 * col] + upper[2 * col + 1] + lower[2 * col] + lower[2 * col + 1]
                shrunk[row * half + col] = total * np.float32(0.25)
        moving = False
        for block in range(len(targets)):
            for pixel in range(targets.shape[1]):
                value = (
                    contrast[block] * shrunk[np.uint64(sources[block, pixel])] + brightness[block]
                )
                target = np.uint64(targets[block, pixel])
                moving |= abs(value - flat[target]) > tolerance
                flat[target] = value
        if not moving:
            break
