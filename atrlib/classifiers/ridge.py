"""Kernel ridge regression that treats every training vector and its mirror image alike."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from atrlib import parallel
from atrlib.classifiers.base import Classifier, unit_rows

MAX_VECTORS = 9000  # In one linear system, which then takes a third of a gigabyte.
RIDGE = 2e-3
MIRROR_SAMPLE = 1500  # Chips enough to see whether one class mirrors another.


@dataclass(eq=False)
class MirroredKernelRidge(Classifier):
    """A feature array is (copies, 2, length): a part that mirroring keeps, and one that it negates.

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
        source = np.repeat(np.arange(len(features)), [len(copies) for copies in features])
        vectors, targets = np.concatenate(features), class_targets(labels)[source]
        mirror = mirror and not mirroring_confuses(features, labels)
        mean = vectors.mean(axis=0)
        if mirror:
            mean[1] = 0
        model = cls(_centred(vectors, mean), np.zeros(targets.shape), source, mean, gamma, mirror)
        systems = deal(labels, MAX_VECTORS // len(features[0]))
        for chips in systems:
            rows = np.isin(source, chips)
            factor = cholesky(model.gram(model.vectors[rows]), RIDGE)
            model.weights[rows] += solve(factor, targets[rows]) / len(systems)
        return model

    def embedded(self, features: np.ndarray) -> np.ndarray:
        """Rows of features as vectors for the kernel."""
        return _centred(features, self.mean)

    def scores(self, features: list[np.ndarray]) -> np.ndarray:
        return self.assess(features)[0]

    def assess(self, features: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        likeness = self.kernel(self.embedded(np.concatenate(features)), self.vectors)
        scores = likeness @ self.weights.astype(np.float32, copy=False)
        return scores, self.familiarity(scores, likeness)

    def familiarity(self, scores: np.ndarray, likeness: np.ndarray) -> np.ndarray:
        """Clutter can score well, or be near a virtual copy, but it is never near real chips too."""
        real = np.diff(self.source, prepend=-1) > 0
        return scores.max(axis=1) * nearness(likeness[:, real], 5) ** 2

    def neighbours(self, features: np.ndarray, count: int) -> np.ndarray:
        """The training chips most like one chip, nearest first."""
        nearest = self.source[np.argsort(-self.kernel(self.embedded(features), self.vectors)[0])]
        return np.array(list(dict.fromkeys(nearest))[:count])

    def kernel(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        kept, negated = ((self.gamma * first[:, part]) @ second[:, part].T for part in (0, 1))
        kept -= self.gamma
        return exponential(kept, negated, self.mirror)

    def gram(self, vectors: np.ndarray) -> np.ndarray:
        """The lower triangle of the kernel of vectors with themselves."""
        matrix = np.zeros((len(vectors),) * 2, np.float32)

        def fill(rows: range) -> None:
            part = slice(rows.start, rows.stop)
            matrix[part, : rows.stop] = self.kernel(vectors[part], vectors[: rows.stop])

        list(parallel.map_blocks(fill, range(len(vectors)), 256, local=True))
        return matrix


def exponential(kept: np.ndarray, negated: np.ndarray, mirror: bool) -> np.ndarray:
    """exp(kept + negated), plus the same for the mirror image."""
    values = np.exp(kept + negated)
    if mirror:
        values += np.exp(kept - negated)
    return values


def nearness(likeness: np.ndarray, count: int) -> np.ndarray:
    """The mean of each row's `count` largest kernel values."""
    count = min(count, likeness.shape[1])
    return np.partition(likeness, -count, axis=1)[:, -count:].mean(axis=1)


def class_targets(labels: np.ndarray) -> np.ndarray:
    classes = int(labels.max()) + 1
    return np.eye(classes, dtype=np.float32)[labels] - 1 / classes


def cholesky(gram: np.ndarray, ridge: float | np.ndarray) -> np.ndarray:
    """The upper factor of a kernel matrix plus a ridge, from its lower triangle, in its place."""
    gram[np.diag_indices_from(gram)] += ridge
    return linalg.cholesky(gram.T, overwrite_a=True, check_finite=False)


def solve(factor: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return linalg.cho_solve((factor, False), targets, check_finite=False)


def held_out_errors(factor: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Target less score for the system's last len(groups) rows, were each one's group left out.

    For a group g that is inv(inv(K)[g, g]) @ weights[g]. The factor's last block gives inv(K) for
    those rows alone, so the cost does not depend on the size of the rest.
    """
    last = slice(len(factor) - len(groups), None)
    inverse = linalg.lapack.spotri(factor[last, last])[0]
    errors, sizes = np.empty_like(weights[last]), np.bincount(groups)[groups]
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        rows = alike[np.argsort(groups[alike], kind="stable")].reshape(-1, size)
        down, across = rows[:, :, None], rows[:, None, :]
        blocks = inverse[np.minimum(down, across), np.maximum(down, across)]
        errors[rows] = np.linalg.solve(blocks, weights[last][rows])
    return errors


def deal(labels: np.ndarray, room: int) -> list[np.ndarray]:
    """Share chips among systems of at most `room`, whose answers are averaged.

    Time then grows in proportion to the set. A large class is divided, in runs of its own order.
    A small one is repeated, so that no system knows it from a chip or two.
    """
    counts = np.bincount(labels)
    least = np.minimum(counts, max(room // (2 * len(counts)), 1))
    systems = math.ceil(len(labels) / room)
    while (shares := np.maximum(np.ceil(counts / systems), least)).sum() > max(room, len(counts)):
        systems += 1
    members = [np.flatnonzero(labels == label) for label in range(len(counts))]
    runs = [
        np.resize(chips, (systems, int(share)))
        for chips, share in zip(members, shares, strict=True)
    ]
    return list(np.hstack(runs))


@parallel.serial_libraries()
def mirroring_confuses(features: list[np.ndarray], labels: np.ndarray) -> bool:
    """Whether mirror images cost some class a fifth of its chips, each left out and matched in turn.

    A class that is another's mirror image loses half.
    """
    sample = np.argsort(labels, kind="stable")[:: math.ceil(len(labels) / MIRROR_SAMPLE)]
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
