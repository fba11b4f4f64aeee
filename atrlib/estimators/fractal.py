"""The methods of Fursov et al. 2017: fractal images, by support subspaces, conjugation or SVM."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from atrlib.classifiers import support
from atrlib.classifiers.base import Classifier
from atrlib.classifiers.subspace import Conjugation, SupportSubspaces
from atrlib.classifiers.svm import SupportVectorMachine
from atrlib.estimators.base import Recogniser
from atrlib.estimators.extraction import Extractor, OwnFeatures
from atrlib.features import block_means, fractal_decode, fractal_encode, grey_levels, localise


@dataclass(eq=False)
class FractalImage(Extractor):
    window: int = 64
    blocks: int = 32
    pixels: int = 1
    iterations: int | None = None
    coder: str = "fractal"
    power: float = 0.5

    def prepare(self, chip: np.ndarray, depression: float) -> np.ndarray:
        return localise(grey_levels(chip) ** self.power, self.window)

    def extract(self, prepared: np.ndarray) -> np.ndarray:
        size = self.blocks * self.pixels
        if self.coder == "average":
            return block_means(prepared, size).ravel()
        return fractal_decode(fractal_encode(prepared, self.blocks), size, self.iterations).ravel()


@dataclass(eq=False, repr=False)
class FractalRecogniser(Recogniser, FractalImage):
    """What the fractal methods share.

    window: the side of the square cut round the target's centre of mass.
    blocks: range blocks along each side of the window.
    pixels: the side of a range block in the fractal image.
    iterations: of the decoder; None runs to the attractor.
    coder: "fractal", or "average" for plain block means of the same size.
    power: applied to the grey levels first; 1 keeps them linear.
    features: a function from a chip to a vector, to use in place of all that.
    """

    features: Callable | None = None

    def check_settings(self) -> None:
        self._require("window", 2, 1025, whole=True)
        self._require_one_of(
            "blocks", [n for n in range(2, self.window + 1, 2) if not self.window % n]
        )
        self._require("pixels", 1, self.window // self.blocks + 1, whole=True)
        self._require("power", 0.01, 4)
        self._require_one_of("coder", ["fractal", "average"])
        if self.iterations is not None:
            self._require("iterations", 1, whole=True)

    def extractor(self) -> Extractor:
        return OwnFeatures(self.features) if self.features else self._part(FractalImage)


class FractalSvm(FractalRecogniser):
    """A Gaussian-kernel SVM, tuned on the training chips. Settings are FractalRecogniser's."""

    name = "fractal-svm"
    classifier_: SupportVectorMachine

    @property
    def best_params_(self) -> dict[str, float]:
        return {"gamma": self.classifier_.gamma, "penalty": self.classifier_.penalty}

    def learn(self, features: list[np.ndarray], labels: np.ndarray) -> Classifier:
        return SupportVectorMachine.fit(np.stack(features), labels)


@dataclass(eq=False, repr=False)
class FractalSubspaces(FractalRecogniser):
    """The conjugation index with each class's subspace. Other settings are FractalRecogniser's.

    support: "pruned" or "exhaustive" chooses support vectors for each pair of classes; None keeps all.
    size: support vectors to keep in each class; None prunes until the classes are separable.
    through_matrix: with `support=None`, apply the decision matrix Q and not the orthogonal basis.
    """

    support: str | None = "pruned"
    size: int | None = None
    through_matrix: bool = False

    @property
    def name(self) -> str:
        return "fractal-ssm" if self.support else "fractal-conjugation"

    def check_settings(self) -> None:
        super().check_settings()
        self._require_one_of("support", ["pruned", "exhaustive", None])
        self._require_one_of("through_matrix", [False] if self.support else [False, True])
        if self.support is None:
            self._require_one_of("size", [None])
        elif self.size is not None or self.support == "exhaustive":
            self._require("size", 1, whole=True)

    def learn(self, features: list[np.ndarray], labels: np.ndarray) -> Classifier:
        if self.support is None:
            return Conjugation.fit(np.stack(features), labels, self.through_matrix)
        choose: Callable = (
            support.prune if self.support == "pruned" else support.search_exhaustively
        )
        return SupportSubspaces.fit(np.stack(features), labels, partial(choose, size=self.size))
