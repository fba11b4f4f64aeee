"""One method on one training and test set, with nothing in its reach that could tell a label."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone

from atrlib import identity, parallel
from atrlib.cache import Cache
from atrlib.data.chips import coordinate
from atrlib.data.drawing import groups
from atrlib.estimators.base import is_built_in
from atrlib.estimators.inputs import is_lent, lent
from atrlib.evaluation import adapter
from atrlib.evaluation.adapter import Outcome


def pixel_digests(chips: xr.DataArray) -> np.ndarray:
    pixels = np.asarray(chips)

    def digests(block: range) -> list[str]:
        return [identity.digest(pixels[index]) for index in block]

    blocks = parallel.map_blocks(digests, range(len(chips)), 256, local=True)
    return np.array([digest for block in blocks for digest in block])


class Blinded:
    """Chips in an order that their pixels alone decide, with nothing beside them but geometry."""

    def __init__(self, chips: xr.DataArray, seed: int) -> None:
        self.chips = chips
        self.digests = chips.digest.values if is_lent(chips) else pixel_digests(chips)
        # Identical chips are ordered at random, lest their order tell their labels.
        ties = identity.seeded(seed, "ties").random(len(chips))
        self.order = np.lexsort((ties, np.array([identity.digest(seed, d) for d in self.digests])))
        self.geometry = {
            name: coordinate(chips, name)[self.order] for name in ("depression", "geometry")
        }
        if chips.dims[-2:] == ("col", "row"):  # Transposed: range no longer runs along the rows.
            self.geometry["geometry"][:] = ""
        self.labels = coordinate(chips, "label")[self.order]
        self.digest = identity.digest(self.digests[self.order], *self.geometry.values())

    @cached_property
    def twins(self) -> np.ndarray:
        """Numbered anew, so that the numbers tell nothing of the chips' first order."""
        numbers = self.chips.twin.values if "twin" in self.chips.coords else groups(self.chips)
        return pd.factorize(numbers[self.order])[0]

    def on_loan(self) -> xr.DataArray:
        """The chips as views that carry their digests, so that a new split costs nothing."""
        views = lent(np.asarray(self.chips), np.arange(len(self.chips)), {}).values
        geometry = self.geometry["geometry"][np.argsort(self.order)]
        facts = self.chips.isel(dict.fromkeys(self.chips.dims[1:], 0), drop=True)
        return facts.copy(data=views).assign_coords(
            digest=("chip", self.digests), geometry=("chip", geometry)
        )

    def facts(self, estimator: Any, training: bool) -> dict[str, np.ndarray]:
        asked = adapter.reads(estimator)
        facts = self.geometry if "geometry" in asked else {}
        facts = facts | ({"twin": self.twins} if training and "twins" in asked else {})
        return {name: values.copy() for name, values in facts.items()}

    def for_estimator(self, estimator: Any, training: bool = False) -> Any:
        """A user's estimator gets a fresh copy, so that it cannot spoil the chips for the next."""
        pixels, facts = np.asarray(self.chips), self.facts(estimator, training)
        if is_built_in(estimator):
            return lent(pixels, self.order, facts)
        return adapter.inputs(estimator, np.stack([pixels[i] for i in self.order]), facts)


@dataclass(eq=False)
class Contestant:
    """A labelled estimator, and the one decision whether its results may be reused.

    key: the user's word that this text changes whenever anything behind the estimator does.
    """

    name: str
    estimator: Any
    key: str | None = None
    _kept: dict[str, tuple[Any, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        description = identity.Description(self.estimator)
        self.description = description.json | ({"key": self.key} if self.key else {})
        self.reusable = description.complete or bool(self.key)

    def run(
        self,
        train: Blinded,
        test: Blinded,
        seed: tuple,
        keep: bool,
        confidence: bool,
        cache: Cache | None,
    ) -> Outcome:
        """The outcome is in the order of `test.chips`. `keep` holds the model for later calls."""
        seeds = _seeds(self.estimator, identity.seeded(*seed, self.name))
        facts = train.facts(self.estimator, training=True).values()
        fit_key = identity.digest(seeds, train.digest, train.labels.tolist(), *facts)

        def compute() -> Outcome:
            model, seconds = self._kept.get(fit_key) or self._fit(train, seeds)
            if keep:
                self._kept = {fit_key: (model, seconds)}
            chips, classes = test.for_estimator(self.estimator), np.unique(train.labels)
            fit = {"learning_seconds": np.array(seconds)}
            return fit | adapter.answer(model, chips, classes, confidence)

        made_by = identity.environment(), self.description, fit_key, test.digest, confidence
        outcome = _recalled(cache if self.reusable else None, identity.digest(made_by), compute)
        back = np.argsort(test.order)
        return outcome | {name: outcome[name][back] for name in outcome.keys() & adapter.PER_CHIP}

    def _fit(self, train: Blinded, seeds: dict[str, int]) -> tuple[Any, float]:
        model = clone(self.estimator, safe=False)
        if seeds:
            model.set_params(**seeds)
        chips, started = train.for_estimator(model, training=True), time.perf_counter()
        model.fit(chips, train.labels.copy())
        return model, time.perf_counter() - started


def _recalled(cache: Cache | None, key: str, compute: Callable[[], Outcome]) -> Outcome:
    if cache is None:
        return compute()
    if not (outcome := cache.get(key)):
        cache.put(key, outcome := compute())
    return outcome


def _seeds(estimator: Any, rng: np.random.Generator) -> dict[str, int]:
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return {
        name: int(rng.integers(2**31))
        for name in sorted(settings)
        if name.rpartition("__")[2] == "random_state" and settings[name] is None
    }
