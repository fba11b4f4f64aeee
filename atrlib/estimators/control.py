"""A control that sees no target: whatever it scores above chance has leaked through the background."""

from dataclasses import dataclass

import numpy as np

from atrlib.classifiers.base import unit_rows
from atrlib.classifiers.kernel import NearestNeighbour
from atrlib.estimators.base import Extractor, Recogniser


@dataclass(frozen=True)
class Corners(Extractor):
    side: int

    def extract(self, prepared: np.ndarray) -> np.ndarray:
        side = min(self.side, min(prepared.shape) * 3 // 16)
        ends = np.r_[:side, -side:0]
        corners = prepared[np.ix_(ends, ends)].ravel()
        return corners - corners.mean()


class CornerCorrelation(Recogniser):
    """The nearest training chip by the correlation of its four corners.

    side: of each corner, at most 3/16 of the chip's.
    """

    def __init__(self, side: int = 24) -> None:
        self.side = side

    def check_settings(self) -> None:
        self._require("side", 1, whole=True)

    def extractor(self) -> Extractor:
        return Corners(self.side)

    def learn(self, features: list[np.ndarray], labels: np.ndarray) -> NearestNeighbour:
        return NearestNeighbour(unit_rows(np.stack(features)), labels)
