"""How well our masks agree with SARBake's, as measurements to keep beside a run's predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from atrlib import features, parallel
from atrlib.features.segmentation import SHADOW, TARGET

MEASURES = ("recall", "precision", "overlap", "area")


@dataclass(frozen=True)
class MaskAgreement:
    """For each chip with a reference mask, in per cent: the reference's pixels that ours keeps
    (recall), ours that are in it (precision), intersection over union, and our share of the chip.

    Saliency masks are held against SARBake's target, and the audit's regions against their own kind.
    """

    references: dict[int, np.ndarray] = field(repr=False)
    thresholds: Sequence[float] = ()

    def __call__(self, chips: xr.DataArray) -> xr.Dataset:
        names = [f"saliency, {t or 'Otsu'}" for t in (None, *self.thresholds)]
        names += ["audit target", "audit shadow"]
        values, pixels = np.full((len(MEASURES), len(names), len(chips)), np.nan), chips.values

        def measure(block: list[int]) -> None:
            for index in block:
                values[..., index] = self._measure(pixels[index], self.references[index])

        list(parallel.map_blocks(measure, list(self.references), local=True))
        variables = {
            f"mask_{name}": (("mask", "chip"), v)
            for name, v in zip(MEASURES, values.astype("f4"), strict=True)
        }
        return xr.Dataset(variables, {"mask": names})

    def _measure(self, chip: np.ndarray, reference: np.ndarray) -> np.ndarray:
        saliency, regions = (
            features.saliency_map(features.grey_levels(chip)),
            features.segment(chip),
        )
        salient = [features.salient_mask(saliency, t) for t in (None, *self.thresholds)]
        ours = np.array([*salient, regions == TARGET, regions == SHADOW])
        theirs = np.array([reference == TARGET] * (len(ours) - 1) + [reference == SHADOW])
        shared, *totals = (m.sum(axis=(1, 2)) for m in (ours & theirs, theirs, ours, ours | theirs))
        return 100 * np.vstack([shared / np.maximum(totals, 1), ours.mean(axis=(1, 2))])
