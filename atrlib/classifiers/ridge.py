"""Kernel ridge regression that treats every training vector and its mirror image alike."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from atrlib import parallel
from atrlib.classifiers.base import Classifier, unit_rows

# The most vectors in one linear system. Larger sets are dealt into several whose answers are
# averaged, so that time grows in proportion to the set and memory stays under a gigabyte.
MAX_VECTORS = 9000
RIDGE = 2e-3
MIRROR_SAMPLE = 1500  # Chips enough to see whether one class mirrors another.


@dataclass(eq=False)
class MirroredKernelRidge(Classifier):
    """A feature array is (views, 2, length): a part that mirroring keeps, and one that it negates.

    Summing the Gaussian kernel over both images of a vector equals training on both, at an eighth
    of the cost. A class scores near 1 for a chip like its own, and near 0 for one like none.
    """

    vectors: np.ndarray
    weights: np.ndarray
    source: np.ndarray  # The training chip of each vector.
    mean: np.ndarray
    gamma: float
    mirror: bool

    @classmethod
    def fit(
        cls, features: list[np.ndarray], labels: np.ndarray, gamma: float, mirror: bool
    ) -> "MirroredKernelRidge":
        source = np.repeat(np.arange(len(features)), [len(views) for views in features])
        vectors, classes = np.concatenate(features), labels.max() + 1
        mirror = mirror and not mirroring_confuses(features, labels)
        mean = vectors.mean(axis=0) * np.array([[1], [not mirror]], dtype=np.float32)
        model = cls(
            _centred(vectors, mean), np.zeros((len(source), classes)), source, mean, gamma, mirror
        )
        systems = -(-len(source) // MAX_VECTORS)
        dealt = np.argsort(np.argsort(labels, kind="stable"))[source] % systems
        for rows in (np.flatnonzero(dealt == system) for system in range(systems)):
            targets = np.eye(classes, dtype=np.float32)[labels[source[rows]]] - 1 / int(classes)
            model.weights[rows] = model._solve(model.vectors[rows], targets) / systems
        return model

    def scores(self, features: list[np.ndarray]) -> np.ndarray:
        return self.kernel(
            _centred(np.concatenate(features), self.mean), self.vectors
        ) @ self.weights.astype(np.float32)

    def neighbours(self, features: np.ndarray, count: int) -> np.ndarray:
        """The training chips most like one chip, nearest first."""
        nearest = self.source[
            np.argsort(-self.kernel(_centred(features, self.mean), self.vectors)[0])
        ]
        return np.array(list(dict.fromkeys(nearest))[:count])

    def kernel(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        kept, negated = ((self.gamma * first[:, part]) @ second[:, part].T for part in (0, 1))
        kept -= self.gamma
        return np.exp(kept + negated) + (np.exp(kept - negated) if self.mirror else 0)

    def _solve(self, vectors: np.ndarray, targets: np.ndarray) -> np.ndarray:
        matrix = np.zeros((len(vectors),) * 2, np.float32)

        def fill(rows: range) -> None:
            part = slice(rows.start, rows.stop)
            matrix[part, : rows.stop] = self.kernel(vectors[part], vectors[: rows.stop])

        list(parallel.map_blocks(fill, range(len(vectors)), 256, local=True))
        matrix[np.diag_indices_from(matrix)] += RIDGE
        return linalg.cho_solve(
            linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False),
            targets,
            check_finite=False,
        )


def mirroring_confuses(features: list[np.ndarray], labels: np.ndarray) -> bool:
    """Whether mirror images cost some class a fifth of its chips, each left out and matched in turn.

    A class that is another's mirror image loses half.
    """
    sample = np.argsort(labels, kind="stable")[:: -(-len(labels) // MIRROR_SAMPLE)]
    vectors, labels = np.array([features[chip][0] for chip in sample]), labels[sample]
    kept, negated = (vectors[:, part] @ vectors[:, part].T for part in (0, 1))
    np.fill_diagonal(kept, -np.inf)
    without, with_mirror = (
        np.bincount(labels, labels[(kept + part).argmax(axis=1)] == labels)
        for part in (negated, np.abs(negated))
    )
    return bool((without - with_mirror >= np.bincount(labels) / 5 + 2).any())


def _centred(vectors: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return unit_rows((vectors - mean).reshape(len(vectors), -1)).reshape(vectors.shape)
