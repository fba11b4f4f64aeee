"""The steps that every method shares: check the chips, extract features, learn, judge."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from atrlib import identity, parallel
from atrlib.cache import Entry
from atrlib.classifiers.base import Classifier

UNKNOWN = "unknown"
STAGES = ("preprocessing", "extraction", "recognition")
SMALLEST_SIDE = 8

Chip = tuple[np.ndarray, float]  # Pixels, and the depression angle or NaN.


class Extractor:
    """One chip to its features, in two timed stages. Subclasses are dataclasses of settings."""

    def prepare(self, chip: np.ndarray, depression: float) -> Any:
        return chip

    def extract(self, prepared: Any) -> np.ndarray:
        """Return the features, or an empty array if the chip offers none."""
        raise NotImplementedError


@dataclass(frozen=True)
class OwnFeatures(Extractor):
    """A user's function from a chip to a vector, or to descriptors in rows."""

    function: Callable[[np.ndarray], ArrayLike]
    in_rows: bool = False

    def extract(self, prepared: np.ndarray) -> np.ndarray:
        features = np.asarray(self.function(prepared.copy()), dtype=np.float32)
        if not np.isfinite(features).all():
            raise ValueError("The feature function returned NaN or infinite values.")
        if not features.any():
            return np.empty(0)
        return np.atleast_2d(features) if self.in_rows else features.ravel()


class Judgement(NamedTuple):
    labels: np.ndarray  # UNKNOWN where a chip has no features, or the best classes tie exactly.
    scores: np.ndarray  # (chips, classes), NaN where a chip has no features.
    feature_counts: np.ndarray  # Rows of each chip's features: for the keypoint methods, keypoints.
    seconds: np.ndarray  # (chips, STAGES) of processor time, as first measured if cached.


class Recogniser(ClassifierMixin, BaseEstimator):
    """Takes chips, or a plain (chips, rows, cols) array, and reads their pixels and depression alone."""

    def check_settings(self) -> None:
        """Raise ValueError for a setting that cannot work."""

    def extractor(self) -> Extractor:
        raise NotImplementedError

    def learn(self, features: list[np.ndarray], labels: np.ndarray) -> Classifier:
        """Fit on the chips that have features. Every label from 0 to the largest is present."""
        raise NotImplementedError

    def survey(self, chips: list[Chip]) -> np.ndarray:
        """Measure whatever the extractor needs to know of the training chips, into `survey_`."""
        return np.empty(0)

    def training_extractor(self, count: int) -> Extractor:
        return self.extractor()

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.check_settings()
        chips, labels = checked_chips(X), np.asarray(y)
        if labels.shape != (len(chips),):
            raise ValueError(f"There are {len(chips)} chips but labels of shape {labels.shape}.")
        if {"", UNKNOWN} & set(labels.tolist()):
            raise ValueError(f"Every training chip needs a label, and {UNKNOWN!r} is reserved.")
        if len(set(labels.tolist())) < 2:
            raise ValueError("Training needs chips of at least two classes.")

        self.survey_ = self.survey(chips)
        features = [entry[0] for entry in _features(self.training_extractor(len(chips)), chips)]
        usable = np.array([found.size > 0 for found in features], dtype=bool)
        self.classes_, numbered = np.unique(labels[usable], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("Training needs chips with features from at least two classes.")
        if lost := sorted(set(labels.tolist()) - set(self.classes_.tolist())):
            warnings.warn(f"No training chip of {lost} has any features.", stacklevel=2)
        self.training_chips_ = np.flatnonzero(usable)
        self.chips_without_features_ = int((~usable).sum())
        started = time.perf_counter()
        self.classifier_ = self.learn([features[i] for i in self.training_chips_], numbered)
        self.learning_seconds_ = time.perf_counter() - started
        return self

    def judge(self, X: ArrayLike) -> Judgement:
        """Predict, and keep the score of every class and the diagnostics."""
        check_is_fitted(self)
        extracted = _features(self.extractor(), checked_chips(X))
        counts = np.array([len(features) for features, _ in extracted], dtype=int)
        usable = np.flatnonzero(counts)
        scores = np.full((len(counts), len(self.classes_)), np.nan)
        seconds = np.array([[*times, 0] for _, times in extracted]).reshape(-1, len(STAGES))
        scored = parallel.map_chips(
            partial(_score_block, self.classifier_),
            [(extracted[i][0],) for i in usable],
            "Recognition",
            lambda: identity.describe(self.classifier_),
        )
        for index, entry in zip(usable, scored, strict=True):
            scores[index], seconds[index, -1] = entry

        labels = self.classes_[scores.argmax(axis=1)]
        decided = (scores == scores.max(axis=1, keepdims=True)).sum(axis=1) == 1
        if not decided.all():
            labels = np.where(
                decided, labels if labels.dtype.kind == "U" else labels.astype(object), UNKNOWN
            )
        return Judgement(labels, scores, counts, seconds)

    def predict(self, X: ArrayLike) -> np.ndarray:
        labels = self.judge(X).labels
        if unjudged := labels.tolist().count(UNKNOWN):
            message = f"{unjudged} of {len(labels)} chips could not be judged and are {UNKNOWN!r}."
            warnings.warn(message, stacklevel=2)
        return labels

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Class scores; for two classes, as in scikit-learn, the second's less the first's."""
        scores = self.judge(X).scores
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        return float(np.average(self.predict(X) == np.asarray(y), weights=sample_weight))  # type: ignore[arg-type]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _require(self, name: str, low: float, high: float = np.inf, whole: bool = False) -> None:
        value = getattr(self, name)
        kind = Integral if whole else Real
        if isinstance(value, bool) or not isinstance(value, kind) or not low <= float(value) < high:
            span = f"at least {low}" + (f" and under {high}" if high < np.inf else "")
            raise ValueError(f"{name} must be a {'whole ' * whole}number {span}, not {value!r}.")

    def _require_one_of(self, name: str, choices: Any) -> None:
        if (value := getattr(self, name)) not in tuple(choices):
            raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}.")


def checked_chips(X: Any) -> list[Chip]:
    pixels = np.asarray(X)
    if (
        pixels.ndim != 3
        or min(pixels.shape[1:]) < SMALLEST_SIDE
        or pixels.dtype.kind not in "biufc"
    ):
        raise ValueError(
            f"Chips must be a numeric (chips, rows, cols) array with sides of at least "
            f"{SMALLEST_SIDE}, not {pixels.dtype} {pixels.shape}. For one chip, pass chips[[i]]."
        )
    pixels = (np.abs(pixels) if pixels.dtype.kind == "c" else pixels).astype(np.float32, copy=False)
    for index, chip in enumerate(pixels):
        if not np.isfinite(chip).all():
            raise ValueError(f"Chip {index} has NaN or infinite pixels.")
    angles = np.asarray(getattr(X, "coords", {}).get("depression", np.nan), dtype=float)
    return list(zip(pixels, np.broadcast_to(angles, len(pixels)).tolist(), strict=True))


def _features(extractor: Extractor, chips: list[Chip]) -> list[Entry]:
    extract = partial(_extract_block, extractor)
    return parallel.map_chips(extract, chips, "Features", lambda: identity.describe(extractor))


def _extract_block(extractor: Extractor, chips: list[tuple]) -> list[Entry]:
    entries = []
    for chip, depression in chips:
        clock = [time.thread_time()]
        prepared = extractor.prepare(chip, depression) if np.ptp(chip) > 0 else None
        clock.append(time.thread_time())
        features = np.empty(0) if prepared is None else extractor.extract(prepared)
        entries.append([features, np.diff([*clock, time.thread_time()])])
    return entries


def _score_block(classifier: Classifier, features: list[tuple]) -> list[Entry]:
    started = time.thread_time()
    scores = classifier.scores([found for (found,) in features])
    each = np.array((time.thread_time() - started) / len(features))
    return [[row, each] for row in scores]
