"""The nearest training chips, by correlation or by size."""

from dataclasses import dataclass

import numpy as np

from atrlib.classifiers.base import Classifier, unit_rows


@dataclass(eq=False)
class NearestNeighbour(Classifier):
    """A class scores the largest inner product of its unit vectors with the chip's."""

    vectors: np.ndarray
    labels: np.ndarray

    def scores(self, features: list[np.ndarray]) -> np.ndarray:
        products = unit_rows(np.stack(features)) @ self.vectors.T
        best = [
            products[:, self.labels == label].max(axis=1) for label in range(self.labels.max() + 1)
        ]
        return np.transpose(best)


@dataclass(eq=False)
class SimilarSizes(Classifier):
    """Training chips vote for their classes, with weights that fall with the difference in size."""

    sizes: np.ndarray  # (chips, 2), in pixels.
    labels: np.ndarray

    def scores(self, features: list[np.ndarray]) -> np.ndarray:
        weights = 1 / (1 + np.square(np.stack(features)[:, None] - self.sizes).sum(axis=2)) ** 2
        votes = weights @ np.eye(self.labels.max() + 1)[self.labels]
        return votes / votes.sum(axis=1, keepdims=True)
