"""PyTorch networks as methods: any module, A-ConvNet and ResNet-18, all by one recipe."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np

from atrlib.classifiers.network import BATCH, ConvolutionalNetwork, Recipe
from atrlib.estimators.base import Recogniser, Scored, timed_scores
from atrlib.estimators.extraction import Extractor
from atrlib.estimators.inputs import Chip
from atrlib.features.scaling import WHITE, grey_levels

FINE_TUNING_EPOCHS, FINE_TUNING_CHIPS, FEWEST_STEPS = 15, 20_000, 100


@dataclass(frozen=True)
class Crop(Extractor):
    """The square root of each band's grey levels, from -2 to 2, about the centre."""

    bands: int
    rows: int
    cols: int
    resized: bool
    margin: int = 0

    def read(self, chip: np.ndarray) -> np.ndarray:
        bands = chip.reshape(-1, *chip.shape[-2:])
        if len(bands) != self.bands:
            raise ValueError(f"The network was fitted on {self.bands} bands, not {len(bands)}.")
        return np.abs(bands) if np.iscomplexobj(bands) else bands

    def extract(self, prepared: np.ndarray) -> np.ndarray:
        return np.array([self._cut(b) for b in 4 * (np.sqrt(grey_levels(prepared) / WHITE) - 0.5)])

    def _cut(self, band: np.ndarray) -> np.ndarray:
        if self.resized:
            shrinking = band.size > self.rows * self.cols
            smoothing = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
            band = cv2.resize(band, (self.cols, self.rows), interpolation=smoothing)
        size = self.cols + 2 * self.margin, self.rows + 2 * self.margin
        across, down = (
            have // 2 - want // 2 + (want - 1) / 2
            for have, want in zip(band.shape[::-1], size, strict=True)
        )
        return cv2.getRectSubPix(band, size, (across, down))


@dataclass(eq=False, repr=False)
class Network(Recogniser):
    """Trains a module that maps (batch, bands, rows, cols) images to (batch, classes) logits.

    module: a `torch.nn.Module`, which is copied, or a function from the number of classes to one.
    epochs: passes over the training chips; None is 15, less past 20,000 chips in all, and
        more under 100 steps.
    side: of the centre crop that the module sees; None is the chips' own size. Training chips of
        mixed sizes are taken for tight crops, and are resized to it instead.
    jitter: how far from the centre, in pixels, a training crop may lie.
    rate: the peak learning rate.
    threads: on a processor. More are quicker, but change the rounding and so the weights.

    >>> atrlib.method("network", module=lambda n: nn.Sequential(nn.Flatten(), nn.LazyLinear(n)))
    """

    name = "network"
    libraries = ("torch",)
    fused = False  # A quicker optimiser step, for large networks that are known to suit it.
    module: Any = None
    epochs: int | None = 30
    side: int | None = None
    jitter: int = 4
    rate: float = 2e-3
    threads: int = 1
    random_state: int | None = None

    def check_settings(self) -> None:
        if not find_spec("torch"):
            raise ValueError(f"{self.name} needs the torch extra: pip install '.[torch]'")
        if type(self) is Network and not callable(self.module):
            raise ValueError("module must be a torch module, or a function that builds one.")
        for name in "epochs", "side", "threads":
            if getattr(self, name) is not None:
                self._require(name, 1, whole=True)
        self._require("jitter", 0, whole=True)
        self._require("rate", 0)

    def build(self, classes: int, bands: int, training: bool) -> Any:
        is_module = hasattr(self.module, "forward") and not isinstance(self.module, type)
        return copy.deepcopy(self.module) if is_module else self.module(classes)

    def survey(self, chips: list[Chip]) -> np.ndarray:
        shapes = np.array([chip.shape[-2:] for chip, _ in chips])
        usual = np.median(shapes, axis=0).astype(int)
        mixed = (shapes == usual).all(axis=1).mean() < 0.5
        bands = math.prod(chips[0][0].shape[:-2])
        return np.array([bands, *((self.side,) * 2 if self.side else usual), mixed])

    def extractor(self) -> Crop:
        return Crop(*self.survey_.tolist())

    def training_extractor(self, count: int) -> Crop:
        return replace(self.extractor(), margin=self.jitter)

    def learn(self, features: list[np.ndarray], labels: np.ndarray) -> ConvolutionalNetwork:
        usual = min(FINE_TUNING_EPOCHS, math.ceil(FINE_TUNING_CHIPS / len(labels)))
        usual = max(usual, math.ceil(FEWEST_STEPS / math.ceil(len(labels) / BATCH)))
        epochs, classes = self.epochs or usual, int(labels.max()) + 1
        recipe = Recipe(
            epochs, self.jitter, self.rate, self.random_state or 0, self.threads, self.fused
        )
        build = partial(self.build, classes, self.extractor().bands, training=True)
        return ConvolutionalNetwork.of(recipe.train(build, np.stack(features), labels), classes)

    def restored(self) -> None:
        crop, fitted = self.extractor(), self.classifier_
        assert isinstance(fitted, ConvolutionalNetwork)
        example = np.zeros((1, crop.bands, crop.rows, crop.cols), np.float32)
        fitted.rebuild(partial(self.build, fitted.classes, crop.bands, training=False), example)

    def _scored_blocks(self, features: list[np.ndarray]) -> Iterator[Scored]:
        # On this thread, since torch's settings are global.
        for start in range(0, len(features), BATCH):
            yield timed_scores(self.classifier_, features[start : start + BATCH])


@dataclass(eq=False, repr=False)
class AConvNet(Network):
    """A-ConvNet, from random weights. Settings are Network's."""

    name = "aconvnet"
    epochs: int | None = 80
    side: int | None = 88
    jitter: int = 10

    def check_settings(self) -> None:
        super().check_settings()
        self._require_one_of("side", [88])
        self._require_one_of("module", [None])

    def build(self, classes: int, bands: int, training: bool) -> Any:
        from atrlib.classifiers.architectures import aconvnet

        return aconvnet(classes, bands)


@dataclass(eq=False, repr=False)
class ResNet(Network):
    """ResNet-18, fine-tuned from ImageNet weights on the Hugging Face hub. Settings are Network's."""

    name = "resnet18"
    fused = True
    epochs: int | None = None
    side: int | None = 64
    rate: float = 1e-3

    def check_settings(self) -> None:
        super().check_settings()
        self._require_one_of("module", [None])

    def build(self, classes: int, bands: int, training: bool) -> Any:
        from atrlib.classifiers.architectures import resnet18

        return resnet18(classes, bands, pretrained=training)
