"""Controls that see no target: whatever they score above chance has leaked in some other way."""

from dataclasses import dataclass

import numpy as np

from atrlib.classifiers.base import unit_rows
from atrlib.classifiers.neighbours import NearestNeighbour, SimilarSizes
from atrlib.estimators.base import Recogniser
from atrlib.estimators.extraction import Extractor
from atrlib.estimators.inputs import Chip


@dataclass(frozen=True)
class Corners(Extractor):
    side: int

    def extract(self, prepared: np.ndarray) -> np.ndarray:
        ends = np.r_[: self.side, -self.side : 0]
        corners = prepared.take(ends, axis=0, mode="wrap").take(ends, axis=1, mode="wrap").ravel()
        return corners - corners.mean()


@dataclass(eq=False, repr=False)
class CornerCorrelation(Recogniser):
    """The nearest training chip by the correlation of its four corners.

    side: of each corner, at most 3/16 of the smallest training chip's.
    """

    name = "corners-control"
    side: int = 24

    def check_settings(self) -> None:
        self._require("side", 1, whole=True)

    def survey(self, chips: list[Chip]) -> np.ndarray:
        smallest = min(min(chip.shape[-2:]) for chip, _ in chips)
        return np.array([min(self.side, smallest * 3 // 16)])

    def extractor(self) -> Extractor:
        return Corners(int(self.survey_[0]))

    def learn(self, features: list[np.ndarray], labels: np.ndarray) -> NearestNeighbour:
        return NearestNeighbour(unit_rows(np.stack(features)), labels)


@dataclass(frozen=True)
class Size(Extractor):
    def extract(self, prepared: np.ndarray) -> np.ndarray:
        return np.array(prepared.shape, dtype=float)


class SizeControl(Recogniser):
    """The usual class among the training chips of about the same height and width."""

    name = "size-control"

    def extractor(self) -> Extractor:
        return Size()

    def learn(self, features: list[np.ndarray], labels: np.ndarray) -> SimilarSizes:
        return SimilarSizes(np.stack(features), labels)
