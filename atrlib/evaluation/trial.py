"""One method on one training and test set, with nothing in its reach that could tell a label."""

import time
from typing import Any

import numpy as np
import xarray as xr
from sklearn.base import clone
from sklearn.utils import get_tags

from atrlib import identity, parallel
from atrlib.cache import Cache
from atrlib.data.chips import coordinate
from atrlib.estimators.base import STAGES, Recogniser
from atrlib.estimators.saving import learned_arrays, restore

WORTH_KEEPING_SECONDS = 20  # A fit that takes longer goes into the cache.

# Per chip: "prediction", "score" (a column for each of "classes") and any "features". The rest
# are numbers that describe the fit.
Outcome = dict[str, np.ndarray]


class Blinded:
    """Chips in an order that their pixels alone decide, with no coordinate but the depression."""

    def __init__(self, chips: xr.DataArray, seed: int) -> None:
        self.chips = chips
        pixels = np.asarray(chips)

        def digests(block: range) -> list[str]:
            return [identity.digest(pixels[index]) for index in block]

        blocks = parallel.map_blocks(digests, range(len(chips)), local=True)
        self.digests = np.array([digest for block in blocks for digest in block])
        # Identical chips are ordered at random, lest their order tell their labels.
        ties = identity.seeded(seed, "ties").random(len(chips))
        self.order = np.lexsort(
            (ties, np.array([identity.digest(seed, digest) for digest in self.digests]))
        )
        self.depression = coordinate(chips, "depression")[self.order]
        self.labels = coordinate(chips, "label")[self.order]
        self.digest = identity.digest(self.digests[self.order], self.depression)

    def for_estimator(self, estimator: Any) -> Any:
        """A fresh copy, so that one estimator cannot spoil the chips for the next."""
        pixels = np.asarray(self.chips)[self.order]
        if isinstance(estimator, Recogniser):
            return xr.DataArray(pixels, {"depression": ("chip", self.depression)}, self.chips.dims)
        return pixels if _takes_images(estimator) else pixels.reshape(len(pixels), -1)


class Trials:
    """Runs one method on any sets of chips, and reuses a fit where it can."""

    def __init__(self, name: str, estimator: Any) -> None:
        self.name, self.estimator = name, estimator
        self._kept: dict[str, tuple[Any, float]] = {}

    def run(self, train: Blinded, test: Blinded, seed: tuple, keep: bool) -> Outcome:
        """The outcome is in the order of `test.chips`. `keep` holds the model for later calls."""
        estimator = _seeded(clone(self.estimator, safe=False), identity.seeded(*seed, self.name))
        description = identity.environment(), identity.describe(estimator)
        fit_key = identity.digest(description, train.digest, train.labels.tolist())
        key = identity.digest(fit_key, test.digest)
        if not (outcome := _recall(key)):
            model, seconds = self._kept.get(fit_key) or _fit(estimator, train, fit_key)
            if keep:
                self._kept = {fit_key: (model, seconds)}
            chips = test.for_estimator(model)
            found = (
                _ours(model, chips)
                if isinstance(model, Recogniser)
                else _theirs(model, chips, seconds)
            )
            outcome = {name: np.asarray(value) for name, value in found.items()}
            _remember(key, outcome)
        back = np.argsort(test.order)
        per_chip = outcome.keys() & {"prediction", "score", "features"}
        return outcome | {name: outcome[name][back] for name in per_chip}


def _fit(estimator: Any, train: Blinded, key: str) -> tuple[Any, float]:
    ours = isinstance(estimator, Recogniser)
    if ours and (arrays := _recall(key)):
        return restore(estimator, arrays), estimator.learning_seconds_
    started = time.perf_counter()
    estimator.fit(train.for_estimator(estimator), train.labels.copy())
    if ours and estimator.learning_seconds_ > WORTH_KEEPING_SECONDS:
        _remember(key, learned_arrays(estimator))
    return estimator, time.perf_counter() - started


def _store() -> Cache | None:
    """A file of its own, so that a flood of cheap features cannot push a long fit out."""
    cache = parallel.resources().cache
    return Cache(cache.path.with_name("trials.db"), cache.limit_bytes // 2) if cache else None


def _recall(key: str) -> dict[str, np.ndarray]:
    entry = store.get([key]).get(key) if (store := _store()) else None
    return dict(zip(entry[0].tolist(), entry[1:], strict=True)) if entry else {}


def _remember(key: str, arrays: dict[str, np.ndarray]) -> None:
    if store := _store():
        store.put({key: [np.array(list(arrays)), *arrays.values()]})


def _ours(model: Recogniser, chips: xr.DataArray) -> dict[str, Any]:
    judged = model.judge(chips)
    return {
        "prediction": judged.labels.astype(str),
        "classes": model.classes_.astype(str),
        "score": judged.scores,
        "features": judged.feature_counts,
        "learning_seconds": model.learning_seconds_,
        "training_chips_without_features": model.chips_without_features_,
        **{f"{stage}_seconds": judged.seconds[:, i].mean() for i, stage in enumerate(STAGES)},
        **model.classifier_.diagnostics(),
    }


def _theirs(model: Any, chips: np.ndarray, learning_seconds: float) -> dict[str, Any]:
    started = time.perf_counter()
    labels = np.asarray(model.predict(chips.copy())).astype(str)
    each = (time.perf_counter() - started) / len(chips)
    if labels.shape != (len(chips),):
        raise ValueError(f"predict gave shape {labels.shape} for {len(chips)} chips.")
    found = {
        "prediction": labels,
        "learning_seconds": learning_seconds,
        "recognition_seconds": each,
    }
    scorer = getattr(model, "decision_function", None) or getattr(model, "predict_proba", None)
    if (
        scorer
        and hasattr(model, "classes_")
        and getattr(model, "decision_function_shape", "") != "ovo"
    ):
        scores = np.asarray(scorer(chips), dtype=float)
        scores = np.stack([-scores, scores], axis=1) / 2 if scores.ndim == 1 else scores
        if scores.shape == (len(chips), len(model.classes_)):
            found |= {"classes": np.asarray(model.classes_).astype(str), "score": scores}
    return found


def _seeded(estimator: Any, rng: np.random.Generator) -> Any:
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    for name, value in sorted(settings.items()):
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: int(rng.integers(2**31))})
    return estimator


def _takes_images(estimator: Any) -> bool:
    while hasattr(estimator, "steps") or hasattr(estimator, "param_grid"):
        estimator = estimator.steps[0][1] if hasattr(estimator, "steps") else estimator.estimator
    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.three_d_array
