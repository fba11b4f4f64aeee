"""The outlines of target and shadow, by kernel ridge regression."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from atrlib.classifiers.ridge import MAX_VECTORS, MirroredKernelRidge
from atrlib.estimators.base import Recogniser
from atrlib.estimators.explanation import Explanation, as_batch, relevance
from atrlib.estimators.extraction import Extractor
from atrlib.estimators.inputs import Chip, checked_chips
from atrlib.features import magnitudes, outlines

TURNS = (7, -7, 3.5, -3.5, 11, -11)  # Degrees, in the order that there is room for them.
GAMMA = 2.0
PATCH = 8  # Pixels blanked at a time, to see which counted.


@dataclass(frozen=True)
class Outlines(Extractor):
    small_steps = True

    shadow: float
    despike: bool
    zoom: float
    depression: float  # Of the training chips. Other chips are stretched to look as if from there.
    turns: tuple[float, ...] = ()

    def box(self, chip: np.ndarray, depression: float) -> tuple[float, float, float, float]:
        return outlines.window_box(chip, self.zoom, outlines.stretch(depression, self.depression))

    def prepare(self, chip: np.ndarray, depression: float) -> np.ndarray:
        stretch = outlines.stretch(depression, self.depression)
        return outlines.target_window(chip, self.zoom, stretch, self.despike)

    def extract(self, prepared: np.ndarray) -> np.ndarray:
        views = [outlines.turned(prepared, turn) for turn in self.turns]
        features = np.array([outlines.outline_features(v, self.shadow) for v in (prepared, *views)])
        return features if features[0].any() else np.empty(0)


@dataclass(eq=False, repr=False)
class OutlineKernel(Recogniser):
    """Edge directions of the target and its shadow, with virtual training chips.

    shadow: the weight of the shadow's outline beside the target's.
    virtual: also train on chips turned a few degrees.
    mirror: also train on each chip mirrored left to right, unless that confuses the classes.
    despike: limit isolated pixels first.
    project: where depression angles are known, rescale the rows to the training chips' angle. This
        assumes slant-plane images with range along the rows, as MSTAR's are.
    """

    name = "outline-kernel"
    shadow: float = 0.25
    virtual: bool = True
    mirror: bool = True
    despike: bool = True
    project: bool = True

    def check_settings(self) -> None:
        self._require("shadow", 0)
        for name in "virtual", "mirror", "despike", "project":
            self._require_one_of(name, [True, False])

    def survey(self, chips: list[Chip]) -> np.ndarray:
        zoom = outlines.suited_zoom(
            [magnitudes(chip) for chip, _ in chips[:: math.ceil(len(chips) / 300)]]
        )
        angles = [angle for _, angle in chips if np.isfinite(angle) and self.project]
        return np.array([zoom, np.median(angles) if angles else np.nan])

    def extractor(self) -> Outlines:
        return Outlines(self.shadow, self.despike, *self.survey_.tolist())

    def training_extractor(self, count: int) -> Outlines:
        pairs = max((MAX_VECTORS // count - 1) // 2, 1) if self.virtual else 0
        return replace(self.extractor(), turns=TURNS[: 2 * pairs])

    def learn(self, features: list[np.ndarray], labels: np.ndarray) -> MirroredKernelRidge:
        return MirroredKernelRidge.fit(features, labels, GAMMA, self.mirror)

    def explain(self, chip: ArrayLike, neighbours: int = 5) -> Explanation:
        """Show what lies behind the label of one (rows, cols) chip."""
        chips = as_batch(chip)
        judged, extractor, fitted = self.judge(chips), self.extractor(), self.classifier_
        assert isinstance(fitted, MirroredKernelRidge)
        if not judged.feature_counts[0]:
            raise ValueError("This chip is blank, so there is no decision to explain.")
        ((pixels, depression),) = checked_chips(chips)
        window = extractor.prepare(magnitudes(pixels), depression)

        def features(images: list[np.ndarray]) -> list[np.ndarray]:
            return [outlines.outline_features(image, self.shadow)[None] for image in images]

        nearest = self.training_chips_[fitted.neighbours(features([window])[0], neighbours)]
        counted = relevance(window, lambda images: fitted.scores(features(images)), PATCH)
        return Explanation(judged.labels[0], nearest, window, counted)
