"""The standard network, as a peer."""

from dataclasses import dataclass

import cv2
import numpy as np

from atrlib.classifiers.network import INPUT_SIDE, ConvolutionalNetwork
from atrlib.estimators.base import Extractor, Recogniser
from atrlib.features.scaling import WHITE, grey_levels


@dataclass(frozen=True)
class CentreCrop(Extractor):
    side: int

    def extract(self, prepared: np.ndarray) -> np.ndarray:
        rows, cols = prepared.shape
        amplitude = 4 * (np.sqrt(grey_levels(prepared) / WHITE) - 0.5)
        return cv2.getRectSubPix(amplitude, (self.side,) * 2, (cols // 2 - 0.5, rows // 2 - 0.5))


class AConvNet(Recogniser):
    """A-ConvNet on the square root of the grey levels. The last epoch's weights are the ones kept.

    jitter: how far from the centre, in pixels, a training crop may lie.
    """

    def __init__(self, epochs: int = 80, jitter: int = 10, random_state: int | None = None) -> None:
        self.epochs, self.jitter, self.random_state = epochs, jitter, random_state

    def check_settings(self) -> None:
        self._require("epochs", 1, whole=True)
        self._require("jitter", 0, whole=True)

    def extractor(self) -> Extractor:
        return CentreCrop(INPUT_SIDE + 2 * self.jitter)

    def learn(self, features: list[np.ndarray], labels: np.ndarray) -> ConvolutionalNetwork:
        return ConvolutionalNetwork.fit(
            np.stack(features), labels, self.epochs, self.random_state or 0
        )
