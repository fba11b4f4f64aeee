"""Chips to features, on every core."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from xxhash import xxh3_128

from atrlib import cache, identity, parallel, progress
from atrlib.estimators.inputs import Chip
from atrlib.features.scaling import magnitudes

Extracted = tuple[np.ndarray, np.ndarray]  # A chip's features, and the seconds of each stage.


class Extractor:
    """One chip to its features, in two timed stages. Subclasses are dataclasses of settings."""

    small_steps = False  # Whether it works in many short calls, which threads cannot share.

    def read(self, chip: np.ndarray) -> np.ndarray:
        """What `prepare` gets of a chip that may have bands and phase: by default, one image."""
        return magnitudes(chip)

    def prepare(self, chip: np.ndarray, depression: float) -> Any:
        return chip

    def extract(self, prepared: Any) -> np.ndarray:
        """Return the features, or an empty array if the chip offers none."""
        raise NotImplementedError


@dataclass(frozen=True)
class OwnFeatures(Extractor):
    """A user's function from a chip, with its bands and phase, to a vector or to rows."""

    function: Callable[[np.ndarray], ArrayLike]
    in_rows: bool = False

    def read(self, chip: np.ndarray) -> np.ndarray:
        return chip.copy()

    def extract(self, prepared: np.ndarray) -> np.ndarray:
        features = np.asarray(self.function(prepared))
        if np.iscomplexobj(features) or not np.isfinite(features).all():
            raise ValueError("The feature function returned complex, NaN or infinite values.")
        if not features.any():
            return np.empty(0)
        return (np.atleast_2d(features) if self.in_rows else features.ravel()).astype(np.float32)


def extract(extractor: Extractor, chips: list[Chip]) -> list[Extracted]:
    """Extract from each chip, unless an evaluation under way already has."""
    recipe, shared = identity.Description(extractor), cache.features.get()
    if shared is None or not recipe.complete:
        return _extract_all(extractor, chips)
    prefix = identity.digest(recipe.json)
    keys = [identity.digest(prefix, *chip, algorithm=xxh3_128) for chip in chips]
    found = {key: shared[key] for key in keys if key in shared}
    missing = {key: chip for key, chip in zip(keys, chips, strict=True) if key not in found}
    fresh = dict(zip(missing, _extract_all(extractor, list(missing.values())), strict=True))
    shared.update(fresh)
    found |= fresh
    return [found[key] for key in keys]


def _extract_all(extractor: Extractor, chips: list[Chip]) -> list[Extracted]:
    extracted: list[Extracted] = []
    split = parallel.map_small_steps if extractor.small_steps else parallel.map_blocks
    with progress.task("features", len(chips)) as task:
        for block in split(partial(_extract_block, extractor), chips):
            extracted += block
            task.done = len(extracted)
    return extracted


def _extract_block(extractor: Extractor, chips: list[Chip]) -> list[Extracted]:
    extracted = []
    for chip, depression in chips:
        clock = [time.thread_time()]
        pixels = extractor.read(chip)
        blank = (pixels == pixels[..., :1, :1]).all()
        prepared = None if blank else extractor.prepare(pixels, depression)
        clock.append(time.thread_time())
        features = np.empty(0) if prepared is None else extractor.extract(prepared)
        extracted.append((features, np.diff([*clock, time.thread_time()])))
    return extracted
