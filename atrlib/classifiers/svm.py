"""A support vector machine, on one vector for each chip."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.svm import SVC

from atrlib import parallel
from atrlib.classifiers.base import Classifier, class_pairs, one_against_one, unit_rows

# Widths are in units of the mean squared distance between training vectors. Ties go to the first.
SVM_GAMMAS, SVM_PENALTIES, SVM_FOLDS = (1, 0.5, 2, 0.25, 4), (10, 100, 1), 3


def gaussian_kernel(products: np.ndarray, gamma: float) -> np.ndarray:
    """exp(-gamma |a - b|^2) from the inner products of unit vectors."""
    return np.exp(2 * gamma * (products - 1))


@dataclass(eq=False)
class SupportVectorMachine(Classifier):
    """A Gaussian-kernel SVM whose width and penalty are cross-validated on the training chips."""

    vectors: np.ndarray
    weights: np.ndarray  # (vectors, pairs of classes)
    offsets: np.ndarray
    classes: int
    gamma: float
    penalty: float

    @classmethod
    def fit(cls, vectors: np.ndarray, labels: np.ndarray) -> "SupportVectorMachine":
        vectors = unit_rows(vectors, float)
        products = vectors @ vectors.T
        spread = max(2 * (1 - products.mean()), 1e-12)
        gammas = np.divide(SVM_GAMMAS, spread)
        folds = min(SVM_FOLDS, np.bincount(labels).min())
        # Dealt from least to most typical, so that the folds do not depend on the chips' order.
        dealt = np.lexsort((products.mean(axis=1), labels))
        helds = [dealt[fold::folds] for fold in range(folds)] if folds > 1 else []
        splits = [(dealt[~np.isin(dealt, held)], held) for held in helds]

        def validated(block: list[tuple[float, tuple[np.ndarray, np.ndarray]]]) -> list[int]:
            """Held-out chips that each penalty gets right. GridSearchCV would redo the kernel."""
            ((gamma, (fit, held)),) = block
            seen, unseen = (gaussian_kernel(products[np.ix_(r, fit)], gamma) for r in (fit, held))
            machines = (
                SVC(C=c, kernel="precomputed").fit(seen, labels[fit]) for c in SVM_PENALTIES
            )
            return [(machine.predict(unseen) == labels[held]).sum() for machine in machines]

        right = list(parallel.map_blocks(validated, list(product(gammas, splits)), 1, local=True))
        totals = np.reshape(right, (len(gammas), len(splits), len(SVM_PENALTIES))).sum(axis=1)
        gamma, penalty = list(product(gammas, SVM_PENALTIES))[totals.argmax()]
        machine = SVC(C=penalty, kernel="precomputed").fit(gaussian_kernel(products, gamma), labels)

        # libsvm packs, for each support vector, its weight against each other class.
        owners, classes = labels[machine.support_], len(machine.classes_)
        weights = [
            machine.dual_coef_[second - 1] * (owners == first)
            + machine.dual_coef_[first] * (owners == second)
            for first, second in class_pairs(classes)
        ]
        sign = -1 if classes == 2 else 1  # scikit-learn flips a binary machine.
        return cls(
            vectors[machine.support_], sign * np.transpose(weights), sign * machine.intercept_,
            classes, float(gamma), float(penalty),
        )  # fmt: skip

    def scores(self, features: list[np.ndarray]) -> np.ndarray:
        kernel = gaussian_kernel(unit_rows(np.stack(features), float) @ self.vectors.T, self.gamma)
        return one_against_one(kernel @ self.weights + self.offsets, self.classes)

    def diagnostics(self) -> dict[str, float]:
        return {"vectors_kept": len(self.vectors) / self.classes, "penalty": self.penalty}
