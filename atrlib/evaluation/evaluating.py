"""`evaluate`: every method under every condition, gathered into one data set of predictions."""

import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from atrlib import identity, progress
from atrlib.cache import Cache, sharing_features
from atrlib.data.chips import coordinate
from atrlib.estimators.trained import is_frozen
from atrlib.evaluation import adapter, flaws
from atrlib.evaluation.conditions import Sets
from atrlib.evaluation.naming import named_conditions, named_methods
from atrlib.evaluation.predictions import Predictions, attributes, is_pooled
from atrlib.evaluation.trial import Blinded


def evaluate(
    methods: Any,
    train: xr.DataArray,
    test: xr.DataArray,
    conditions: Any = ("clean",),
    repeats: int = 1,
    seed: int = 0,
    *,
    confidence: bool = False,
    cache: Cache | None = None,
) -> xr.Dataset:
    """Fit and test each method under each condition, `repeats` times.

    methods: names or scikit-learn estimators, or a dict that labels them. Each sees the chips
        shuffled, and as rows of magnitudes unless it asks for more with `reads`.
    train, test: labelled chips. The two sides of "five-fold" stand for all five folds, pooled.
    conditions: text such as "gaussian(22)", or functions `(chip, rng) -> chip`.
    confidence: also keep `predict_proba` and `knows`, of the methods that have them.

    Returns `tested`, `prediction` and `score` over (method, condition, repeat, chip), and `truth`.

    >>> atrlib.summarise(atrlib.evaluate(["fractal-ssm", SVC()], train, test, ["clean", "shift(5)"]))
    """
    contestants, conditions = named_methods(methods), named_conditions(conditions)
    if not (isinstance(repeats, int | np.integer) and repeats >= 1):
        raise ValueError(f"repeats must be a whole number of at least 1, not {repeats!r}.")
    train, test = _numbered(train, "training", len(test)), _numbered(test, "test", 0)
    if train.shape[1:-2] != test.shape[1:-2] or (
        train.shape[1:] != test.shape[1:]
        and not all("images" in adapter.reads(each.estimator) for each in contestants)
    ):
        raise ValueError(f"Training chips are {train.shape[1:]} and test chips {test.shape[1:]}.")
    resplit = [chosen.name for chosen in conditions if chosen.changes == "split"]
    if resplit and is_pooled(train, test):
        raise ValueError(f"{resplit[0]} splits the chips anew, so it cannot run in five folds.")

    pool = [test, train] if resplit or is_pooled(train, test) else [test]
    result = Predictions(contestants, conditions, repeats, train, pool)
    found: list[str] = []
    trials = len(contestants) * len(conditions) * repeats * len(_fold_numbers(train, test))
    with progress.task("trials", trials) as task, sharing_features():
        for fold, sets in _folds(train, test):
            whole = Blinded(sets[0], seed), Blinded(sets[1], seed)
            found += flaws.found_in(*whole)
            for repeat, (column, chosen) in product(range(repeats), enumerate(conditions)):
                given = [side.on_loan() for side in whole] if chosen.changes == "split" else sets
                rng = identity.seeded(seed, chosen.name, repeat, *fold)
                changed = chosen.apply(given[0], given[1], rng)
                fit_on, judged = (
                    same if chips is same.chips else Blinded(chips, seed)
                    for chips, same in zip(changed, whole, strict=True)
                )
                keep = fit_on is whole[0] and repeats * len(conditions) > 1
                for row, contestant in enumerate(contestants):
                    if chosen.changes in ("train", "split") and is_frozen(contestant.estimator):
                        continue
                    with progress.task(f"{contestant.name}, {chosen.name}"):
                        outcome = contestant.run(
                            fit_on, judged, (seed, repeat), keep, confidence, cache
                        )
                    outcome["training_chips"] = np.array(len(fit_on.chips))
                    result.add((row, column, repeat), judged.chips.position.values, outcome)
                    task.done += 1
                del changed, fit_on, judged  # Before the next condition makes its own copies.

    twinned = flaws.twinned(train, test)
    found += flaws.twins_across(test, twinned) + flaws.unread_phase(contestants, test)
    for flaw in (found := list(dict.fromkeys(found))):
        warnings.warn(flaw, stacklevel=2)
    return result.finished(twinned).assign_attrs(attributes(train, test, found), seed=seed)


def _fold_numbers(train: xr.DataArray, test: xr.DataArray) -> list[int]:
    return np.union1d(train.fold, test.fold).tolist() if is_pooled(train, test) else [0]


def _folds(train: xr.DataArray, test: xr.DataArray) -> Iterator[tuple[list[int], Sets]]:
    """Each pair of training and test sets, after what its seeds are named by."""
    if not is_pooled(train, test):
        yield [], (train, test)
        return
    chips = xr.concat([test, train], "chip")
    for fold in _fold_numbers(train, test):
        held = chips.fold.values == fold
        yield [fold], (chips[~held], chips[held])


def _numbered(chips: xr.DataArray, side: str, first: int) -> xr.DataArray:
    if not (isinstance(chips, xr.DataArray) and chips.ndim in (3, 4) and "label" in chips.coords):
        raise ValueError(f"The {side} set must be chips from atrlib.load, with their labels.")
    labels = chips.label.values.astype(str)
    if len(chips) == 0 or (labels == "").any():
        lacking = coordinate(chips, "path")[labels == ""]
        raise ValueError(
            f"The {side} set is empty or has chips with no label: {lacking[:3].tolist()}"
        )
    return chips.assign_coords(
        label=("chip", labels), position=("chip", first + np.arange(len(chips)))
    )
