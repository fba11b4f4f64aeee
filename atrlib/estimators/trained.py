"""Models that were trained elsewhere, as estimators that `fit` leaves alone."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from atrlib.classifiers import network


def frozen(model: Any, classes: Sequence | None = None) -> Any:
    """Wrap a trained model, so that it is tested as it is and never fitted again.

    model: a fitted scikit-learn estimator; or a torch module or function that maps
        (batch, bands, rows, cols) chips, in their own units, to (batch, classes) scores.
    classes: for a module or function, the label of each of its scores.

    >>> atrlib.audit(atrlib.frozen(net, ["BMP2", "BTR70", "T72"]), chips, protocol="three-class")
    """
    if classes is None and hasattr(model, "predict"):
        return FrozenEstimator(model)
    if not callable(model) or classes is None:
        raise ValueError("Give a fitted estimator, or a module or function with its `classes`.")
    # Inference changes a module's mode, so it runs on a copy.
    return FrozenEstimator(ClassScores(copy.deepcopy(model), list(classes)))


def is_frozen(estimator: Any) -> bool:
    last = estimator.steps[-1][1] if isinstance(estimator, Pipeline) else estimator
    return isinstance(last, FrozenEstimator)


@dataclass(eq=False, repr=False)
class ClassScores(ClassifierMixin, BaseEstimator):
    """A function from a batch of chips to the score of each class."""

    reads = ("images",)
    function: Any
    classes: list

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.classes)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        chips = np.asarray(X) if np.ndim(X) == 4 else np.asarray(X)[:, None]
        batches = np.split(chips, range(network.BATCH, len(chips), network.BATCH))
        scores = np.concatenate([self._scores(batch) for batch in batches])
        if scores.shape != (len(chips), len(self.classes)):
            raise ValueError(f"The model gives {scores.shape[1:]} scores for {self.classes}.")
        return scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self.classes_[self.decision_function(X).argmax(axis=1)]

    def _scores(self, batch: np.ndarray) -> np.ndarray:
        if hasattr(self.function, "forward"):
            return network.outputs(self.function, batch)
        return np.asarray(self.function(batch))
