"""The four methods of Karine et al. 2018: all or salient keypoints, by matching or by MSRC."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from atrlib.classifiers.sparse import Matching, SparseRepresentation
from atrlib.estimators.base import Recogniser
from atrlib.estimators.extraction import Extractor, OwnFeatures
from atrlib.features import Keypoints, grey_levels, saliency_map, salient_mask, sift_keypoints
from atrlib.features.keypoints import CONTRAST, MASK_READINGS
from atrlib.features.scaling import SATURATED_PIXELS
from atrlib.solvers import SOLVERS


@dataclass(eq=False)
class Descriptors(Extractor):
    mask: str | None = "keypoints"
    threshold: float | None = None
    saturated: int = SATURATED_PIXELS
    doubled: bool = False
    contrast: float = CONTRAST

    def prepare(self, chip: np.ndarray, depression: float) -> tuple[np.ndarray, np.ndarray | None]:
        grey = grey_levels(chip, self.saturated)
        return grey, salient_mask(saliency_map(grey), self.threshold) if self.mask else None

    def keypoints(self, prepared: tuple[np.ndarray, np.ndarray | None]) -> Keypoints:
        return sift_keypoints(*prepared, self.mask or MASK_READINGS[0], self.doubled, self.contrast)

    def extract(self, prepared: tuple[np.ndarray, np.ndarray | None]) -> np.ndarray:
        return self.keypoints(prepared).descriptors


@dataclass(eq=False, repr=False)
class KeypointMatching(Recogniser, Descriptors):
    """SIFT descriptors vote for the class of their nearest training descriptor.

    mask: "keypoints" keeps the keypoints inside the saliency mask, "background" zeroes the pixels
        outside it before detection, and None uses the whole chip.
    threshold: of the mask, from 0 to 1; None is Otsu's.
    saturated: how many of a chip's brightest pixels become white.
    doubled: also detect in the chip enlarged twice, as OpenCV does by itself.
    contrast: the detector's threshold under which a keypoint is too faint; 0 keeps all.
    features: a function from a chip to descriptors in rows, to use in place of SIFT.
    """

    features: Callable | None = None

    @property
    def name(self) -> str:
        return "mskd-matching" if self.mask else "sift-matching"

    def check_settings(self) -> None:
        self._require_one_of("mask", [*MASK_READINGS, None])
        self._require("saturated", 0, whole=True)
        self._require("contrast", 0)
        self._require_one_of("doubled", [False, True])
        if self.threshold is not None:
            self._require("threshold", 0, 1)

    def extractor(self) -> Extractor:
        if self.features:
            return OwnFeatures(self.features, in_rows=True)
        return self._part(Descriptors)

    def learn(self, features: list[np.ndarray], labels: np.ndarray) -> Matching:
        return Matching(*_pooled(features), labels)


@dataclass(eq=False, repr=False)
class KeypointSparse(KeypointMatching):
    """Multitask sparse representation of SIFT descriptors. Other settings are KeypointMatching's.

    epsilon: the residual allowed to each unit descriptor in Eq. 12.
    solver: "active-set", or "cvxpy" for the paper's cone program (thousands of times slower).
    """

    epsilon: float = 0.3
    solver: str = "active-set"

    @property
    def name(self) -> str:
        return "mskd-msrc" if self.mask else "sift-msrc"

    def check_settings(self) -> None:
        super().check_settings()
        self._require("epsilon", 0, 1)
        self._require_one_of("solver", SOLVERS)

    def learn(self, features: list[np.ndarray], labels: np.ndarray) -> SparseRepresentation:
        return SparseRepresentation(*_pooled(features), labels, self.epsilon, self.solver)


def _pooled(features: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    counts = [len(descriptors) for descriptors in features]
    return np.concatenate(features), np.repeat(np.arange(len(features), dtype=np.int32), counts)
