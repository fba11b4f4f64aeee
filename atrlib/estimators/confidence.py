"""Probabilities and "I don't know", for any method that has scores."""

import warnings
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from atrlib import progress
from atrlib.classifiers.calibration import Calibration, has_peers
from atrlib.data.drawing import draw_folds
from atrlib.estimators.inputs import is_lent, twin_groups

FOLDS = 5
ENOUGH_HELD_OUT = 250  # Chips, which place a threshold to about 1.4 points.


def _can_be_calibrated(model: Any) -> bool:
    if hasattr(model, "classes_") and model.calibration_ is None and model._training is None:
        raise AttributeError("This model was saved with no calibration. Fit it again.")
    return True


class Confident:
    """Adds `predict_proba` and `knows` to a classifier that has `assess`.

    `fit` either sets `calibration_`, or calls `_calibrate_later`: then the first use refits the
    model without some of its training chips, so that a plain fit costs no more.
    """

    classes_: np.ndarray
    calibration_: Calibration | None = None
    _training: tuple[Any, np.ndarray] | None = None

    def assess(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """(chips, classes) scores, and how familiar each chip is. NaN if it cannot be judged."""
        raise NotImplementedError

    @available_if(_can_be_calibrated)
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(chips, classes) probabilities, given that each chip is of one of `classes_`.

        They are calibrated on held-out training chips. A chip that cannot be judged has the same
        probability for every class.

        >>> sure = model.predict_proba(test).max(axis=1) > 0.99
        """
        return self.calibration().probabilities(self.assess(X)[0])

    @available_if(_can_be_calibrated)
    def knows(self, X: ArrayLike, keep: float = 0.95) -> np.ndarray:
        """One boolean a chip: False if it is like none of the training classes, or is blank.

        keep: the share of held-out training chips that pass.

        >>> labels = np.where(model.knows(test), model.predict(test), "unknown")
        """
        threshold = self.calibration().threshold(keep)
        return self.assess(X)[1] >= threshold

    def calibration(self) -> Calibration:
        """What the held-out training chips showed. The first call may refit the model."""
        check_is_fitted(self)
        _can_be_calibrated(self)
        if self.calibration_ is None:
            assert self._training is not None
            with progress.task("calibrating"), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # The fit itself has given them.
                self.calibration_, self._training = self._refitted(*self._training), None
        return self.calibration_

    def _calibrate_later(self, X: Any, y: ArrayLike) -> None:
        if not is_lent(X):  # The caller may change the chips before then.
            X = X.copy() if hasattr(X, "shape") else np.array(X)
        self.calibration_, self._training = None, (X, np.array(y))

    def _refitted(self, X: Any, y: np.ndarray) -> Calibration:
        """Leave out one fold after another, twins together, until enough chips have scores."""
        groups, labels = twin_groups(X), np.unique(y, return_inverse=True)[1]
        scores, familiarity = np.full((len(y), len(self.classes_)), np.nan), np.full(len(y), np.nan)
        facts = {"label": ("chip", labels), "twin": ("chip", groups)}
        count, rng = min(FOLDS, groups.max() + 1), np.random.default_rng(0)
        folds = draw_folds(xr.DataArray(labels, facts, "chip"), count, rng)
        folds[~has_peers(labels, groups) & (np.bincount(groups)[groups] == 1)] = -1
        for fold in range(count):
            held, rest = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            if np.isfinite(familiarity).sum() >= ENOUGH_HELD_OUT:
                break
            if not len(held) or len(np.unique(y[rest])) < 2:
                continue
            model = clone(self).fit(_safe_indexing(X, rest), y[rest])
            held = held[np.isin(y[held], model.classes_)]
            if len(held):
                found, familiarity[held] = model.assess(_safe_indexing(X, held))
                scores[held] = found.min(axis=1, keepdims=True)  # For a class that the fold took.
                scores[np.ix_(held, np.searchsorted(self.classes_, model.classes_))] = found
        judged = np.isfinite(familiarity)
        truth = np.searchsorted(self.classes_, y[judged])
        return Calibration.fit(scores[judged], familiarity[judged], truth)


class Calibrated(Confident, MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Gives any scikit-learn classifier calibrated `predict_proba`, and `knows`.

    estimator: has `decision_function` or `predict_proba`. Its labels do not change, and a chip is
        as familiar as its best score is high. Fit a frozen one on chips that it was not trained on.

    >>> model = atrlib.Calibrated(SVC()).fit(rows, labels)
    >>> model.predict_proba(new_rows), model.knows(new_rows)
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: ArrayLike) -> Self:
        if not any(hasattr(self.estimator, way) for way in ("decision_function", "predict_proba")):
            raise ValueError("Calibration needs a decision_function or a predict_proba.")
        settings = self.estimator.get_params().items()
        if any(key.endswith("decision_function_shape") and way == "ovo" for key, way in settings):
            raise ValueError("Calibration needs a score for each class: use 'ovr', not 'ovo'.")
        self.estimator_ = clone(self.estimator).fit(X, y)
        self.classes_ = np.asarray(self.estimator_.classes_)
        self._calibrate_later(X, y)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict(X)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        return signed(self.assess(X)[0])

    def assess(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        if hasattr(self.estimator_, "assess"):
            return self.estimator_.assess(X)
        if hasattr(self.estimator_, "decision_function"):
            scores = np.asarray(self.estimator_.decision_function(X), float)
            scores = np.stack([-scores, scores], axis=1) / 2 if scores.ndim == 1 else scores
        else:  # A forest's or a neighbourhood's zero means "rare", not "never".
            scores = np.log(self.estimator_.predict_proba(X) + 1e-3)
        return scores, scores.max(axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def signed(scores: np.ndarray) -> np.ndarray:
    """Scores as `decision_function` gives them: finite, and for two classes one difference."""
    scores = np.nan_to_num(scores, nan=-1)
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
