"""Two ways to choose the support vectors of a pair of classes, from their inner products.

Each takes the two Gram matrices and the cross products, and returns a mask of the vectors kept in
each class with the number of operations spent.
"""

from collections.abc import Callable
from itertools import combinations
from math import comb

import numpy as np

from atrlib.compiled import jit

Choice = tuple[list[np.ndarray], int]
Chooser = Callable[[np.ndarray, np.ndarray, np.ndarray], Choice]
MAX_COMBINATIONS = 10**8


def prune(first: np.ndarray, second: np.ndarray, cross: np.ndarray, size: int | None) -> Choice:
    """Drop each class's vector with the smallest margin until all are positive, or `size` are left.

    A vector's margin is its index with the rest of its own class, 1 - 1 / (G^-1)_ii, less its index
    with the other class. Counting the vector in its own class, as Eqs. 6-7 do, would always give 1.

    A shrinking class loses margin, so pruning can feed on itself until one vector is left. If
    separating the classes would take more than half of either, every vector is kept.
    """
    inverses, crosses = [np.linalg.inv(first), np.linalg.inv(second)], [cross, cross.T]
    kept = [np.ones(len(gram), dtype=bool) for gram in (first, second)]
    rival = [(crosses[own] @ inverses[1 - own] * crosses[own]).sum(axis=1) for own in (0, 1)]
    operations = len(first) ** 3 + len(second) ** 3 + cross.size * (sum(cross.shape) + 2)
    while True:
        leaving = []
        for own in (0, 1):
            members = np.flatnonzero(kept[own])
            margins = 1 - 1 / inverses[own].diagonal()[members] - rival[own][members]
            operations += 2 * len(members)
            if len(members) > (size or 1) and (size or margins.min() <= 0):
                leaving.append((own, members[margins.argmin()]))
        if not size and min(mask.mean() for mask in kept) < 0.5:
            return [np.ones_like(mask) for mask in kept], operations
        if not leaving:
            return kept, operations
        for own, worst in leaving:
            column = inverses[own][worst] / np.sqrt(inverses[own][worst, worst])
            inverses[own] -= np.outer(column, column)
            rival[1 - own] -= (crosses[1 - own] @ column) ** 2
            kept[own][worst] = False
            operations += column.size**2 + cross.size


def search_exhaustively(
    first: np.ndarray, second: np.ndarray, cross: np.ndarray, size: int
) -> Choice:
    """Try every pair of `size`-vector subsets, and keep the one that recognises most training vectors."""
    if comb(len(first), size) * comb(len(second), size) > MAX_COMBINATIONS or size > min(
        cross.shape
    ):
        raise ValueError(
            f"An exhaustive search for {size} of {len(first)} and of {len(second)} vectors is "
            f"impossible or past the limit of {MAX_COMBINATIONS:.0e} pairs of subsets."
        )
    subsets, indices = [], []
    for gram, products in (
        (first, np.hstack([first, cross])),
        (second, np.hstack([cross.T, second])),
    ):
        chosen = np.array(list(combinations(range(len(gram)), size)))
        solved = np.linalg.solve(gram[chosen[:, :, None], chosen[:, None, :]], products[chosen])
        subsets.append(chosen)
        indices.append((solved * products[chosen]).sum(axis=1))
    signs = np.repeat([1, -1], cross.shape)
    best = _best_pair(indices[0] * signs, indices[1] * signs)
    kept = [np.isin(np.arange(n), s[b]) for n, s, b in zip(cross.shape, subsets, best, strict=True)]
    return kept, exhaustive_operations(len(first), len(second), size)


def exhaustive_operations(first: int, second: int, size: int) -> int:
    """What `search_exhaustively` spends on classes of these sizes, even where it cannot run."""
    subsets, vectors = (comb(first, size), comb(second, size)), first + second
    projecting = sum(subsets) * (size**3 // 3 + vectors * size * (size + 1))
    return projecting + subsets[0] * subsets[1] * vectors


@jit
def _best_pair(first: np.ndarray, second: np.ndarray) -> tuple[int, int]:
    best, most = (0, 0), -1
    for i in range(len(first)):
        for j in range(len(second)):
            recognised = 0
            for k in range(first.shape[1]):
                recognised += first[i, k] > second[j, k]
            if recognised > most:
                best, most = (i, j), recognised
    return best
