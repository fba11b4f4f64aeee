"""Classifiers of a chip's set of descriptors: matching, and MSRC (Karine et al. 2018, Eqs. 12-14)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from atrlib.classifiers.base import Classifier, unit_rows
from atrlib.solvers import Dictionary, code_block


@dataclass(eq=False)
class Matching(Classifier):
    """Each descriptor votes for the class of the atom at the smallest angle to it."""

    descriptors: np.ndarray  # Of all the training chips, in rows.
    source: np.ndarray  # The training chip of each descriptor.
    labels: np.ndarray  # The class of each training chip, from 0.

    def __post_init__(self) -> None:
        self.dictionary = Dictionary(unit_rows(self.descriptors))

    @cached_property
    def atom_labels(self) -> np.ndarray:
        return self.labels[self.source]

    def scores(self, features: list[np.ndarray]) -> np.ndarray:
        counts = np.array([len(descriptors) for descriptors in features])
        evidence = self.evidence(unit_rows(np.concatenate(features)), np.repeat(counts, counts))
        return np.add.reduceat(evidence, counts.cumsum() - counts) / counts[:, None]

    def evidence(self, signals: np.ndarray, company: np.ndarray) -> np.ndarray:
        """Score each class from each descriptor, which has `company` descriptors on its chip."""
        nearest = self.dictionary.most_correlated(signals)
        similarity = np.abs(np.einsum("ij,ij->i", signals, self.dictionary.atoms[nearest]))
        votes = np.zeros((len(signals), self.labels.max() + 1))
        # The similarities of a whole chip weigh under one vote: they only break ties.
        votes[np.arange(len(signals)), self.atom_labels[nearest]] = 1 + similarity / (2 * company)
        return votes

    def diagnostics(self) -> dict[str, float]:
        return {"training_keypoints": len(self.descriptors)}


@dataclass(eq=False)
class SparseRepresentation(Matching):
    """A class scores minus the mean, over descriptors, of the residual that its atoms leave."""

    epsilon: float
    solver: str

    def code(self, signals: np.ndarray) -> sparse.csr_array:
        # A dictionary too small to reach a descriptor must not stop the batch.
        return code_block(signals, self.dictionary, self.epsilon, self.solver, strict=False)

    def evidence(self, signals: np.ndarray, company: np.ndarray) -> np.ndarray:
        codes, classes = self.code(signals).tocoo(), self.labels.max() + 1
        rows = codes.row.astype(np.int64) * classes + self.atom_labels[codes.col]
        by_class = sparse.csr_array(
            (codes.data.astype(np.float32), (rows, codes.col)),
            shape=(len(signals) * classes, codes.shape[1]),
        )
        residuals = (by_class @ self.dictionary.atoms).reshape(len(signals), classes, -1)
        residuals -= signals[:, None]
        return -np.sqrt(np.einsum("ijk,ijk->ij", residuals, residuals), dtype=np.float64)
