"""How a method sees a chip: the part that it reads, and which training chips are most like it."""

import json
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from atrlib import features
from atrlib.classifiers.base import unit_rows
from atrlib.estimators.control import Corners
from atrlib.estimators.extraction import Extractor, extract
from atrlib.estimators.fractal import FractalImage
from atrlib.estimators.inputs import checked_chips
from atrlib.estimators.keypoints import Descriptors
from atrlib.estimators.network import Crop
from atrlib.estimators.outlines import Outlines
from atrlib.figures.images import GRID, OVERLAY
from atrlib.methods import METHODS

Box = tuple[float, float, float, float]  # The middle's row and column, the height and the width.
# Their features can be compared as they are.
COMPARABLE = (Descriptors, FractalImage, Outlines, Corners)


class Viewpoint:
    """One method of a run, with its training chips. Nothing is fitted until `explain` is called."""

    def __init__(self, case: xr.Dataset, train: xr.DataArray) -> None:
        self.name, self.train, self.model = case.method.item(), train, _built_in(case)
        self.extractor: Extractor | None = None
        if self.model is not None:
            self.model.survey_ = self.model.survey(checked_chips(train))
            self.extractor = self.model.extractor()
        own = isinstance(self.extractor, COMPARABLE)
        self.measure = "in the method's features" if own else "by correlation of the centred target"
        self._compared = self.extractor if own else _Pixels()
        self._features: dict[str, list[np.ndarray]] = {}

    def nearest(self, chip: xr.DataArray, label: str, count: int) -> list[tuple[Any, float]]:
        """The training chips of one class that are most like `chip`, each with its likeness."""
        members = np.flatnonzero(self.train.label.values.astype(str) == label)
        if label not in self._features:
            self._features[label] = self._rows(self.train[members])
        (own,) = self._rows(chip.expand_dims("chip"))
        # Each descriptor's best match, averaged: for a single vector, the cosine.
        likeness = {
            member: float((own @ other.T).max(axis=1).mean())
            for member, other in zip(members, self._features[label], strict=True)
            if own.size and other.size
        }
        best = sorted(likeness, key=likeness.__getitem__, reverse=True)[:count]
        return [(self.train[member], likeness[member]) for member in best]

    def draw(self, axis: Any, chip: xr.DataArray) -> list[Any]:
        """Draw what the method reads over a chip shown inside its padding, and return the keys."""
        ((pixels, depression),) = checked_chips(chip.expand_dims("chip"))
        pixels = features.magnitudes(pixels)
        if isinstance(self.extractor, Descriptors):
            _, mask = prepared = self.extractor.prepare(pixels, depression)
            rows, cols = self.extractor.keypoints(prepared).frames[:, :2].T
            style = {"color": OVERLAY, "fillstyle": "none", "markersize": 5}
            keys = axis.plot(cols, rows, "o", label=f"{len(rows)} keypoints", **style)
            if mask is not None and mask.any():
                axis.contour(mask, [0.5], colors=GRID, linewidths=1.2)
                keys.append(Line2D([], [], color=GRID, label="salient region"))
            return keys
        boxes, label = _boxes(self.extractor, pixels, depression)
        for row, col, height, width in boxes:
            reach = np.add((row, col), np.outer([-0.5, 0.5], [height, width]))
            (top, left), (bottom, right) = reach.clip(-0.5, np.subtract(pixels.shape, 0.5))
            box = Rectangle((left, top), right - left, bottom - top, clip_on=False)
            axis.add_patch(box).set(fill=False, edgecolor=GRID, linewidth=1.5)
        return [Line2D([], [], color=GRID, label=label)]

    def explain(self, chip: xr.DataArray) -> Any:
        """The method's own explanation, for which it is fitted once more."""
        if not hasattr(self.model, "classifier_"):
            self.model.fit(self.train, self.train.label)
        return self.model.explain(chip)

    def _rows(self, chips: xr.DataArray) -> list[np.ndarray]:
        found = [each for each, _ in extract(self._compared, checked_chips(chips))]  # type: ignore[arg-type]
        several = isinstance(self._compared, Descriptors)
        return [unit_rows(f if several else f.reshape(1, -1)) if f.size else f for f in found]


class _Pixels(Extractor):
    def extract(self, prepared: np.ndarray) -> np.ndarray:
        window = features.localise(np.sqrt(features.grey_levels(prepared)))
        return window - window.mean()


def _built_in(case: xr.Dataset) -> Any:
    """The unfitted method, if it is one of ours and reads the chips in its own way."""
    family, settings = case.family.item(), json.loads(case.settings.item())
    if family not in METHODS or settings.get("features"):
        return None
    model = METHODS[family]()
    return model.set_params(**{k: settings[k] for k in settings.keys() & model.get_params()})


def _boxes(extractor: Any, pixels: np.ndarray, depression: float) -> tuple[list[Box], str]:
    rows, cols = pixels.shape
    middle, window = ((rows - 1) / 2, (cols - 1) / 2), "the method's window"
    if isinstance(extractor, FractalImage):
        centre = features.centre_of_mass(features.grey_levels(pixels) ** extractor.power)
        return [(*centre, extractor.window, extractor.window)], window
    if hasattr(extractor, "box"):
        return [extractor.box(pixels, depression)], window
    if isinstance(extractor, Crop) and not extractor.resized:
        return [(*middle, extractor.rows, extractor.cols)], window
    if isinstance(extractor, Corners):
        side, near = extractor.side, (extractor.side - 1) / 2
        ends = [(near, size - 1 - near) for size in (rows, cols)]
        return [
            (row, col, side, side) for row in ends[0] for col in ends[1]
        ], "the corners it reads"
    return [(*middle, rows, cols)], "the method is given the whole chip"
