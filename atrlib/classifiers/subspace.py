"""The conjugation index and support subspaces (Fursov et al. 2017, Eqs. 3-16).

A vector's index with a class is the squared length of its unit vector's projection on the class's
span. Operation counts are multiplications and comparisons, tallied from the sizes of the steps
that ran.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from atrlib.classifiers.base import Classifier, class_pairs, one_against_one, unit_rows
from atrlib.classifiers.support import Chooser

# A unit vector whose squared distance from a span is under this adds nothing to it.
RANK_TOLERANCE = 1e-9


def largest_dimension(length: int) -> int:
    """A subspace that filled the space would give every vector the index 1."""
    return max(length // 2, 1)


def orthogonal_basis(vectors: np.ndarray) -> np.ndarray:
    """Eq. 13, in rows: the leading principal directions, as many as the rank and the space allow."""
    values, mixtures = linalg.eigh(vectors @ vectors.T)
    rank = min(int((values > RANK_TOLERANCE).sum()), largest_dimension(vectors.shape[1]))
    leading = slice(len(values) - rank, None)
    return (mixtures[:, leading] / np.sqrt(values[leading])).T @ vectors


def by_class(vectors: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    return [unit_rows(vectors[labels == label], float) for label in range(labels.max() + 1)]


@dataclass(eq=False)
class Conjugation(Classifier):
    """Eqs. 4-5: the class with the largest index wins."""

    bases: np.ndarray  # Every class's orthonormal rows, one class after another.
    ends: np.ndarray  # Where each class's rows end.
    through_matrix: bool = False  # Use the decision matrix Q of Eq. 3, to measure what it costs.

    @classmethod
    def fit(cls, vectors: np.ndarray, labels: np.ndarray, through_matrix: bool) -> "Conjugation":
        bases = [orthogonal_basis(members) for members in by_class(vectors, labels)]
        fitted = cls(np.vstack(bases), np.cumsum([len(basis) for basis in bases]), through_matrix)
        if through_matrix:
            _ = fitted.decision_matrices  # Part of training, not of the first prediction.
        return fitted

    @cached_property
    def decision_matrices(self) -> list[np.ndarray]:
        return [basis.T @ basis for basis in np.split(self.bases, self.ends[:-1])]

    def scores(self, features: list[np.ndarray]) -> np.ndarray:
        vectors = unit_rows(np.stack(features), float)
        if self.through_matrix:
            return np.stack(
                [(vectors @ q * vectors).sum(axis=1) for q in self.decision_matrices], 1
            )
        parts = np.split(vectors @ self.bases.T, self.ends[:-1], axis=1)
        return np.stack([np.square(part).sum(axis=1) for part in parts], axis=1)

    def diagnostics(self) -> dict[str, float]:
        rows, length = self.bases.shape
        products = length * len(self.ends) if self.through_matrix else rows
        return {
            "vectors_kept": rows / len(self.ends),
            "recognition_operations": products * (length + 1),
        }


@dataclass(eq=False)
class SupportSubspaces(Classifier):
    """For each pair of classes, a subspace of each that separates them; pairs vote.

    A support subspace is stored as its class's basis less the few directions that were removed.
    """

    bases: np.ndarray
    ends: np.ndarray
    removed: np.ndarray  # Orthonormal rows for each pair's first class, then its second, and so on.
    removed_ends: np.ndarray
    training_operations: float

    @classmethod
    def fit(cls, vectors: np.ndarray, labels: np.ndarray, choose: Chooser) -> "SupportSubspaces":
        spans = [Span(members) for members in by_class(vectors, labels)]
        operations, removed = sum(span.operations for span in spans), []
        for first, second in class_pairs(len(spans)):
            cross = spans[first].vectors @ spans[second].vectors.T
            kept, spent = choose(spans[first].gram, spans[second].gram, cross)
            removed += [spans[first].complement(kept[0]), spans[second].complement(kept[1])]
            operations += cross.size * vectors.shape[1] + spent
        widest = max(len(span.basis) for span in spans)
        return cls(
            np.vstack([span.basis for span in spans]),
            np.cumsum([len(span.basis) for span in spans]),
            np.vstack([np.pad(rows, [(0, 0), (0, widest - rows.shape[1])]) for rows in removed]),
            np.cumsum([len(rows) for rows in removed]),
            float(operations),
        )

    def scores(self, features: list[np.ndarray]) -> np.ndarray:
        parts = np.split(
            unit_rows(np.stack(features), float) @ self.bases.T, self.ends[:-1], axis=1
        )
        whole = [np.square(part).sum(axis=1) for part in parts]
        owners, removed = (
            np.ravel(class_pairs(len(parts))),
            np.split(self.removed, self.removed_ends[:-1]),
        )
        indices = [
            whole[owner] - np.square(parts[owner] @ rows[:, : parts[owner].shape[1]].T).sum(axis=1)
            for owner, rows in zip(owners, removed, strict=True)
        ]
        margins = np.transpose(indices[::2]) - np.transpose(indices[1::2])
        return _ranked(one_against_one(margins, len(parts)), margins, np.transpose(whole))

    def diagnostics(self) -> dict[str, float]:
        removed = len(self.removed) / len(self.removed_ends)
        return {
            "vectors_kept": len(self.bases) / len(self.ends) - removed,
            "vectors_removed": removed,
            "training_operations": self.training_operations,
        }


def _ranked(votes: np.ndarray, margins: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Scores with the votes' winner, which unlike votes tell a near chip from a far one.

    The winner scores its index with its whole class. Each other class scores less by the margin
    between the two in their own contest.
    """
    chips, winners = np.arange(len(votes)), votes.argmax(axis=1)
    contests = np.zeros((votes.shape[1],) * 2, int)
    contests[np.triu_indices_from(contests, 1)] = np.arange(margins.shape[1])
    leads = np.abs(margins[chips[:, None], (contests + contests.T)[winners]]) + 1e-12
    beaten = votes < votes[chips, winners, None]
    return indices[chips, winners, None] - np.where(beaten, leads, 0)


class Span:
    """A class's linearly independent vectors, found by pivoted Cholesky, and their basis."""

    def __init__(self, members: np.ndarray) -> None:
        gram = members @ members.T
        factor, order, rank, _ = linalg.lapack.dpstrf(gram, tol=RANK_TOLERANCE, lower=True)
        rank = min(rank, largest_dimension(members.shape[1]))
        chosen = order[:rank] - 1
        self.vectors, self.gram = members[chosen], gram[np.ix_(chosen, chosen)]
        self.duals = linalg.solve_triangular(factor[:rank, :rank], np.eye(rank), lower=True)
        self.basis = self.duals @ self.vectors
        self.operations = (gram.size + rank**2) * members.shape[1] // 2 + rank**3 // 3

    def complement(self, kept: np.ndarray) -> np.ndarray:
        """Orthonormal rows, in the basis's coordinates, for what the kept vectors do not span."""
        return np.linalg.qr(self.duals[:, ~kept])[0].T
