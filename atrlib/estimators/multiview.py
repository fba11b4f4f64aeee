"""The recommended method: several views of a chip in one kernel, chosen on the training chips."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from xxhash import xxh3_64_intdigest

from atrlib.classifiers.multiview import MultiviewRidge, trial_sample
from atrlib.classifiers.ridge import MAX_VECTORS
from atrlib.estimators.base import Recogniser
from atrlib.estimators.explanation import ViewExplanation, as_batch, lost_leads, relevance
from atrlib.estimators.extraction import Extractor, extract
from atrlib.estimators.inputs import Chip, twin_groups
from atrlib.features import copies, magnitudes, outlines, views

# Virtual copies, in the order that there is room for them.
COPIES = (
    "turned or bare",
    "turned",
    "turned",
    "turned or bare",
    "swung",
    "swung",
    "bare",
    "turned",
)
SMALL_SET = 2400  # Vectors. Only small sets gain from over four copies, or from any in a mixture.
MOST_HIDDEN = 5
OUTLINE_SUFFICES = 0.05  # The held-out error under which no other view is computed.
LONE_TARGET = 0.35  # The `rim_share` under which chips hold one target in clutter.
LARGEST_SCENE = 128  # Pixels a side.


@dataclass(frozen=True)
class Views(Extractor):
    small_steps = True

    bands: int
    zoom: float  # Chip pixels to one of the outline's window.
    depression: float  # Of the training chips. Other chips are changed to look as if from there.
    lone: bool  # Whether chips hold one target, so that every view ignores the background.
    scene_zoom: float
    mixed: bool  # Whether there are views beside the outline.
    kinds: tuple[str, ...] = ()

    def read(self, chip: np.ndarray) -> np.ndarray:
        bands = chip.reshape(-1, *chip.shape[-2:])
        if len(bands) != self.bands:
            raise ValueError(f"The method was fitted on {self.bands:.0f} bands, not {len(bands)}.")
        bands = np.abs(bands) if np.iscomplexobj(bands) else bands
        return bands - np.minimum(bands.min(axis=(1, 2), keepdims=True), 0)

    def box(self, chip: np.ndarray, depression: float) -> tuple[float, float, float, float]:
        return outlines.window_box(chip, self.zoom, outlines.stretch(depression, self.depression))

    def prepare(self, chip: np.ndarray, depression: float) -> Any:
        stretch = outlines.stretch(depression, self.depression)
        windows = [outlines.target_window(band, self.zoom, stretch) for band in chip]
        return chip, windows, depression

    def extract(self, prepared: Any) -> np.ndarray:
        found = self.by_view(prepared)
        if not any(values.any() for values in found.values()):
            return np.empty(0)
        rows = 1 + len(self.kinds)
        columns = [np.broadcast_to(v, (rows, v.shape[-1])) for v in found.values()]
        return np.hstack(columns, dtype=np.float32, casting="same_kind")

    def by_view(self, prepared: Any) -> dict[str, np.ndarray]:
        chip, windows, depression = prepared
        suffixes = [f" {band}" for band in range(len(chip))] if len(chip) > 1 else [""]
        found = {}
        for suffix, window in zip(suffixes, windows, strict=True):
            edges = copies.outline_copies(window, self.kinds, depression, self.depression)
            found[f"outline{suffix}"] = edges.reshape(len(edges), -1)
        if self.mixed:
            images = self._images(chip, outlines.stretch(depression, self.depression))
            for name, view in views.VIEWS.items():
                found |= {name + s: view(image) for s, image in zip(suffixes, images, strict=True)}
            if len(chip) > 1:
                found["bands"] = views.band_ratios(images)
        return found

    def _images(self, chip: np.ndarray, stretch: float) -> np.ndarray:
        if not self.lone:
            return np.array([outlines.shrunk(band, self.scene_zoom) for band in chip])
        return views.target_alone(
            np.array([outlines.shrunk(band, max(self.zoom, 1)) for band in chip]), stretch
        )


@dataclass(eq=False, repr=False)
class MultiviewKernel(Recogniser):
    """Kernel ridge regression on the views of a chip that best predict held-out training chips.

    The outline of target and shadow always comes first. If it is not enough, levels, contrast,
    spectrum, texture, patterns, shape and pose are tried, for every band. The phase is not used.

    mix: try views beside the outline.
    virtual: also train on targets that are turned, partly hidden or bare of their shadow.
    project: make slant-plane chips look as if from the training chips' depression angle.

    >>> model = atrlib.method().fit(train, train.label)
    >>> model.views_
    {'outline': 1.0}
    """

    name = "multiview-kernel"
    reads = (*Recogniser.reads, "twins")
    mix: bool = True
    virtual: bool = True
    project: bool = True

    def check_settings(self) -> None:
        for name in self.get_params():
            self._require_one_of(name, [True, False])

    @property
    def views_(self) -> dict[str, float]:
        """The views that `fit` chose, with each one's share of the kernel."""
        shares = zip(self._fitted.names.tolist(), self._fitted.shares.tolist(), strict=True)
        return {name: share for name, share in shares if share}

    def survey(self, chips: list[Chip]) -> np.ndarray:
        sample = [np.abs(magnitudes(chip)) for chip, _ in chips[:: math.ceil(len(chips) / 150)]]
        angles = [angle for _, angle in chips if np.isfinite(angle) and self.project]
        lone = np.median([views.rim_share(chip) for chip in sample]) < LONE_TARGET
        scene_zoom = max(np.median([max(chip.shape) for chip in sample]) / LARGEST_SCENE, 1)
        bands, depression = math.prod(chips[0][0].shape[:-2]), np.median(angles or np.nan)
        return np.array([bands, outlines.suited_zoom(sample), depression, lone, scene_zoom, False])

    def extractor(self) -> Views:
        return Views(*self.survey_.tolist())

    def training_extractor(self, count: int) -> Views:
        extractor = self.extractor()
        room = SMALL_SET // count - 1
        if not extractor.mixed:
            room = max(room, min(MAX_VECTORS // count - 1, 4), 1)
        if room < 1 or not self.virtual:
            return extractor
        hidden = min(room + 1, MOST_HIDDEN) if extractor.lone else 0
        return replace(extractor, kinds=COPIES[:room] + ("hidden",) * hidden)

    def explain(self, chip: ArrayLike, neighbours: int = 5) -> ViewExplanation:
        """Show what lies behind the label of one ([channel,] row, col) chip.

        The result has the `label`; the nearest training chips, as positions (`neighbours`); the
        chip's magnitudes (`window`); what each pixel adds to the label's lead (`relevance`); the
        chosen `views` with their shares; and what each view adds to the lead (`evidence`).

        >>> model.explain(test[0]).evidence
        """
        judged, extractor, fitted = self.judge(as_batch(chip)), self.extractor(), self._fitted
        if not judged.feature_counts[0]:
            raise ValueError("This chip is blank, so there is no decision to explain.")
        ((pixels, depression),) = self._checked(as_batch(chip))
        pixels = extractor.read(pixels)
        features = extractor.extract(extractor.prepare(pixels, depression))
        patch = 2 * math.ceil(max(pixels.shape[-2:]) / 26)
        found = ViewExplanation(
            judged.labels[0],
            self.training_chips_[fitted.neighbours(features, neighbours)],
            magnitudes(pixels),
            relevance(pixels, lambda each: self._assess([(c, depression) for c in each])[0], patch),
        )
        lacking = [
            fitted.without(features, view) for view in np.flatnonzero(fitted.shares).tolist()
        ]
        losses = lost_leads(fitted.scores([features, *lacking])).tolist()
        found.views, found.evidence = self.views_, dict(zip(self.views_, losses, strict=True))
        return found

    @property
    def _fitted(self) -> MultiviewRidge:
        assert isinstance(self.classifier_, MultiviewRidge)
        return self.classifier_

    def _fit(self, X: Any, chips: list[Chip], labels: np.ndarray) -> None:
        # Shuffled by their own pixels, the first chips are a fair sample whatever the given order.
        order = np.lexsort((np.unique(labels, return_inverse=True)[1], _shuffling_keys(chips)))
        chips, labels = [chips[i] for i in order], labels[order]
        groups = pd.factorize(twin_groups(X)[order])[0]
        self.survey_ = self.survey(chips)
        if self.mix:
            self.survey_[-1] = not self._outline_suffices(chips, labels, groups)

        self._learn(chips, labels, groups)
        self.training_chips_ = order[self.training_chips_]

    def _learn(self, chips: list[Chip], labels: np.ndarray, groups: np.ndarray) -> None:
        features, numbers = self._training_features(chips, labels)
        started, used = time.perf_counter(), groups[self.training_chips_]
        sample = trial_sample(numbers, used)
        rows = np.array([features[chip][0] for chip in sample])
        fitted = self._standardising(chips[self.training_chips_[0]], rows, numbers[sample])
        mixture = fitted.outline_alone
        if self.extractor().mixed:
            trials = fitted.trials(rows, numbers[sample], used[sample])
            mixture = trials.best(mixture, doubtful=np.char.startswith(fitted.names, "level"))
            if mixture == fitted.outline_alone:  # Start again, to spare later chips the others.
                self.survey_[-1] = False
                return self._learn(chips, labels, groups)
        hidden = self.training_extractor(len(chips)).kinds.count("hidden")
        self.calibration_ = fitted.fit_mixture(features, hidden, numbers, used, mixture)
        self.classifier_, self.learning_seconds_ = fitted, time.perf_counter() - started

    def _outline_suffices(self, chips: list[Chip], labels: np.ndarray, groups: np.ndarray) -> bool:
        numbers = np.unique(labels, return_inverse=True)[1]
        sample = trial_sample(numbers, groups)
        features = [found for found, _ in extract(self.extractor(), [chips[i] for i in sample])]
        sample = sample[[found.size > 0 for found in features]]
        if len(set(numbers[sample])) < 2:
            return False
        rows = np.concatenate([found for found in features if found.size])
        fitted = self._standardising(chips[sample[0]], rows, numbers[sample])
        trials = fitted.trials(rows, numbers[sample], groups[sample])
        return trials.error(fitted.outline_alone) < OUTLINE_SUFFICES

    def _standardising(self, chip: Chip, rows: np.ndarray, labels: np.ndarray) -> MultiviewRidge:
        extractor = self.extractor()
        found = extractor.by_view(extractor.prepare(extractor.read(chip[0]), chip[1]))
        lengths = {name: values.shape[-1] for name, values in found.items()}
        return MultiviewRidge.standardising(rows, labels, lengths)


def _shuffling_keys(chips: list[Chip]) -> np.ndarray:
    """A hash of where each chip rises along its rows, which no gain changes."""
    rises = (np.diff(np.abs(chip[..., ::4, :])) > 0 for chip, _ in chips)
    return np.array([xxh3_64_intdigest(rise.tobytes()) for rise in rises], np.uint64)
