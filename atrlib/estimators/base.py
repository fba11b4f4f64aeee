"""The steps that every method shares: check the chips, extract features, learn, judge."""

import dataclasses
import time
import warnings
from collections.abc import Iterator
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from atrlib import parallel, progress
from atrlib.classifiers.base import Classifier
from atrlib.estimators.confidence import Confident, signed
from atrlib.estimators.extraction import Extractor, extract
from atrlib.estimators.inputs import Chip, best_labels, checked_chips, unjudged_label

STAGES = ("preprocessing", "extraction", "recognition")
Part = TypeVar("Part")
Scored = tuple[np.ndarray, np.ndarray, float]  # A block's scores, familiarities and seconds.


class Judgement(NamedTuple):
    labels: np.ndarray  # `unjudged_label` where a chip has no features or the best classes tie.
    scores: np.ndarray  # (chips, classes), NaN where a chip has no features.
    feature_counts: np.ndarray  # Rows of each chip's features: for the keypoint methods, keypoints.
    seconds: np.ndarray  # (chips, STAGES) of processor time.


class Recogniser(Confident, ClassifierMixin, BaseEstimator):
    """Takes chips, or a plain (chips, [channels,] rows, cols) array, and ignores their padding."""

    reads: ClassVar[tuple[str, ...]] = ("images", "geometry")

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

    def restored(self) -> None:
        """Rebuild what a saved method's arrays do not hold."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from chips and one label, text or number, for each."""
        self.check_settings()
        chips, labels = self._checked(X), np.asarray(y)
        if labels.shape != (len(chips),):
            raise ValueError(f"There are {len(chips)} chips but labels of shape {labels.shape}.")
        if "" in (named := set(labels.tolist())):
            raise ValueError("Every training chip needs a label.")
        if len(named) < 2:
            raise ValueError("Training needs chips of at least two classes.")

        with progress.task(f"fitting {self.name}"):
            self._fit(X, chips, labels)
        return self

    def judge(self, X: ArrayLike) -> Judgement:
        """Predict, and keep the score of every class and the diagnostics."""
        scores, _, counts, seconds = self._assess(self._checked(X))
        return Judgement(best_labels(scores, self.classes_), scores, counts, seconds)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each chip's best class; "unknown", or -1 among numbers, for one that cannot be judged."""
        labels, blank = self.judge(X).labels, unjudged_label(self.classes_)
        if unjudged := labels.tolist().count(blank):
            message = f"{unjudged} of {len(labels)} chips could not be judged and are {blank!r}."
            warnings.warn(message, stacklevel=2)
        return labels

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """(chips, classes) scores; for two classes, the second's less the first's.

        A chip that cannot be judged has the same low score for every class.
        """
        return signed(self.judge(X).scores)

    def assess(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return self._assess(self._checked(X))[:2]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        return float(np.average(self.predict(X) == np.asarray(y), weights=sample_weight))  # type: ignore[arg-type]

    def diagnostics(self) -> dict[str, float]:
        """Numbers that describe the fit, which a run keeps."""
        return {
            "learning_seconds": self.learning_seconds_,
            "training_chips_without_features": self.chips_without_features_,
            **self.classifier_.diagnostics(),
        }

    @property
    def name(self) -> str:
        """What progress lines call the method."""
        return type(self).__name__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _fit(self, X: Any, chips: list[Chip], labels: np.ndarray) -> None:
        self.survey_ = self.survey(chips)
        features, numbers = self._training_features(chips, labels)
        started = time.perf_counter()
        self.classifier_ = self.learn(features, numbers)
        self.learning_seconds_ = time.perf_counter() - started
        self._calibrate_later(X, labels)

    def _training_features(
        self, chips: list[Chip], labels: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """The features and class numbers of the chips that have features, `training_chips_`."""
        features = [found for found, _ in extract(self.training_extractor(len(chips)), chips)]
        usable = np.array([found.size > 0 for found in features], dtype=bool)
        self.classes_, numbers = np.unique(labels[usable], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("Training needs chips with features from at least two classes.")
        if lost := sorted(set(labels.tolist()) - set(self.classes_.tolist())):
            warnings.warn(f"No training chip of {lost} has any features.", stacklevel=4)
        self.training_chips_ = np.flatnonzero(usable)
        self.chips_without_features_ = int((~usable).sum())
        return [features[i] for i in self.training_chips_], numbers

    def _assess(self, chips: list[Chip]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each chip's scores, familiarity, count of features and seconds."""
        check_is_fitted(self)
        with progress.task(f"predicting with {self.name}"):
            extracted = extract(self.extractor(), chips)
            counts = np.array([len(features) for features, _ in extracted], dtype=int)
            usable = np.flatnonzero(counts)
            scores = np.full((len(counts), len(self.classes_)), np.nan)
            familiarity = np.full(len(counts), np.nan)
            seconds = np.array([[*times, 0] for _, times in extracted]).reshape(-1, len(STAGES))
            with progress.task("scores", len(usable)) as task:
                for block, known, spent in self._scored_blocks([extracted[i][0] for i in usable]):
                    rows = usable[task.done : task.done + len(block)]
                    scores[rows], familiarity[rows] = block, known
                    seconds[rows, -1] = spent / len(block)
                    task.done += len(block)
        return scores, familiarity, counts, seconds

    def _checked(self, X: ArrayLike) -> list[Chip]:
        # A user's feature function may count on chips of one size.
        return checked_chips(X, trim=not getattr(self, "features", None))

    def _scored_blocks(self, features: list[np.ndarray]) -> Iterator[Scored]:
        return parallel.map_blocks(partial(timed_scores, self.classifier_), features)

    def _part(self, kind: type[Part]) -> Part:
        """A dataclass, such as an extractor, filled from the settings of the same names."""
        return kind(**{f.name: getattr(self, f.name) for f in dataclasses.fields(kind)})  # type: ignore[arg-type]

    def _require(self, name: str, low: float, high: float = np.inf, whole: bool = False) -> None:
        value = getattr(self, name)
        kind, noun = (Integral, "whole number") if whole else (Real, "number")
        if isinstance(value, bool) or not isinstance(value, kind) or not low <= float(value) < high:
            span = f"at least {low}" + (f" and under {high}" if high < np.inf else "")
            raise ValueError(f"{name} must be a {noun} {span}, not {value!r}.")

    def _require_one_of(self, name: str, choices: Any) -> None:
        if (value := getattr(self, name)) not in tuple(choices):
            raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}.")


def is_built_in(estimator: Any) -> bool:
    """Whether it is one of our methods, and not a user's subclass of one."""
    return isinstance(estimator, Recogniser) and type(estimator).__module__.startswith("atrlib.")


def timed_scores(classifier: Classifier, features: list[np.ndarray]) -> Scored:
    started = time.thread_time()
    # A user's classifier may have `scores` alone.
    assess = getattr(classifier, "assess", partial(Classifier.assess, classifier))
    scores, familiarity = assess(features)
    return scores, familiarity, time.thread_time() - started
