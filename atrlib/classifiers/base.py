"""What classifiers share."""

from itertools import combinations

import numpy as np


class Classifier:
    """Subclasses are dataclasses, so that their fields are all there is to save."""

    def scores(self, features: list[np.ndarray]) -> np.ndarray:
        """Return (chips, classes) scores, highest for the best class. No feature array is empty."""
        raise NotImplementedError

    def assess(self, features: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and for each chip a familiarity that is low if it is like no class."""
        scores = self.scores(features)
        return scores, scores.max(axis=1)

    def diagnostics(self) -> dict[str, float]:
        return {}


def unit_rows(rows: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    rows = np.array(rows, dtype=dtype)
    rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), np.finfo(dtype).tiny)[:, None]
    return rows


def class_pairs(classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(classes), 2))


def one_against_one(margins: np.ndarray, classes: int) -> np.ndarray:
    """Turn (chips, pairs) margins, positive for a pair's first class, into votes.

    The summed margins, squeezed to under half a vote, break ties whatever the classes' order.
    """
    signs = np.zeros((margins.shape[1], classes))
    for pair, (first, second) in enumerate(class_pairs(classes)):
        signs[pair, [first, second]] = 1, -1
    votes = (np.sign(margins) @ signs + classes - 1) / 2
    summed = margins @ signs
    return votes + summed / (4 * (1 + np.abs(summed)))
