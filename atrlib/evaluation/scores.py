"""Scores, intervals and paired tests, all derived from predictions. Rates are in per cent."""

import json
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from atrlib.estimators.inputs import UNKNOWN
from atrlib.evaluation.intervals import lead_p_value, rate_interval


def summarise(predictions: xr.Dataset) -> pd.DataFrame:
    """One row for each method and condition: pooled and class-mean accuracy with 95% intervals.

    An interval covers the luck of the test chips and, with repeats or folds, of the training draws;
    `spread` is the standard deviation between those. `unjudged` chips count as wrong. `chance` is
    the share of the largest class, and `twin_free` the accuracy without the `twinned` chips, which
    have a twin in training.

    >>> atrlib.summarise(predictions)[["method", "accuracy", "low", "high"]]
    """
    about = {name: predictions.attrs[name] for name in ("data", "origin", "protocol")}
    blank = predictions.attrs.get("unjudged", UNKNOWN)
    classes = np.unique(predictions.truth.values, return_inverse=True)[1]
    groups, folds = _groups_and_folds(predictions)
    twinned = predictions.twinned.values if "twinned" in predictions else classes < 0
    every_right, guesses, rows = _right(predictions), predictions.prediction.values, []
    methods, conditions = predictions.method.values, predictions.condition.values
    for (m, method), (c, condition) in product(enumerate(methods), enumerate(conditions)):
        right = every_right[m, c]
        if not (tested := ~np.isnan(right)).any():
            continue
        counts = np.bincount(classes, tested.sum(axis=0))
        pooled, class_mean = (
            rate_interval(right, weights, groups, folds)
            for weights in (np.ones(len(classes)), 1 / counts[classes].clip(1))
        )
        draws = pd.Series(right.ravel()).groupby(_draws(len(right), folds)).mean()
        alone = right[tested & ~twinned]
        rates = {
            **dict(zip(("accuracy", "low", "high"), pooled, strict=True)),
            "spread": draws.std(),
            **dict(
                zip(("class_mean", "class_mean_low", "class_mean_high"), class_mean, strict=True)
            ),
            "chance": counts.max() / counts.sum(),
            "twin_free": alone.mean() if len(alone) else np.nan,
        }
        rows.append(
            about
            | {"method": str(method), "condition": str(condition), "repeats": len(right)}
            | {"chips": round(tested.sum() / len(right))}
            | {"unjudged": (guesses[m, c] == blank).sum() / len(right)}
            | {name: 100 * rate for name, rate in rates.items()}
            | {"twinned": int((tested.any(axis=0) & twinned).sum())}
        )
    return pd.DataFrame(rows)


def settings_table(predictions: xr.Dataset) -> pd.DataFrame:
    """For each method (rows), its `family`, the name without settings, and a column for each setting."""
    rows = [
        {name: value for name, value in json.loads(text).items() if not isinstance(value, dict)}
        | {"family": family}
        for family, text in zip(predictions.family.values, predictions.settings.values, strict=True)
    ]
    return pd.DataFrame(rows, pd.Index(predictions.method.values, name="method"))


def refusals(predictions: xr.Dataset) -> pd.DataFrame:
    """From `evaluate(..., confidence=True)`: the shares of chips `refused`, and `right_or_refused`.

    Each method and condition has a row for the trained classes together, and one for each other class.
    """
    cases = predictions[["known", "prediction", "truth"]].reset_coords(drop=True).to_dataframe()
    cases = cases.dropna(subset="known").reset_index()
    cases["targets"] = cases.truth.mask(cases.truth.isin(predictions["class"].values), "trained")
    cases["refused"] = 100.0 * (cases.known == 0)
    cases["right_or_refused"] = cases.refused.mask(cases.prediction == cases.truth, 100)
    groups = cases.groupby(["method", "condition", "targets"], sort=False)
    return (
        groups[["refused", "right_or_refused"]]
        .mean()
        .assign(chips=groups.chip.nunique())
        .reset_index()
    )


def select(
    predictions: xr.Dataset, method: str | None = None, condition: str | None = None
) -> xr.Dataset:
    """Select a method and a condition, by default the first of each.

    xarray's own `sel(method=...)` cannot, since it keeps that keyword for itself.

    >>> atrlib.select(predictions, "mskd-msrc", "clean").score  # (repeat, chip, class)
    """
    chosen = {"method": method, "condition": condition}
    return predictions.sel(
        {dim: name or predictions[dim].values[0] for dim, name in chosen.items()}
    )


def confusion(
    predictions: xr.Dataset, method: str | None = None, condition: str | None = None
) -> pd.DataFrame:
    """For each true class (rows), the share of its chips given each label, over all repeats.

    >>> atrlib.confusion(predictions, "mskd-msrc").loc["T72", "BMP2"]  # per cent
    """
    case = select(predictions, method, condition)
    tested = case.tested.values
    truth, guesses = (
        np.broadcast_to(case.truth.values, tested.shape)[tested],
        case.prediction.values[tested],
    )
    classes = pd.Index(np.unique(truth), name="true")
    labels = pd.Index([*classes, *np.setdiff1d(guesses, classes)], name="predicted")
    counts = np.zeros((len(classes), len(labels)))
    np.add.at(counts, (classes.get_indexer(truth), labels.get_indexer(guesses)), 1)
    return pd.DataFrame(100 * counts / counts.sum(axis=1, keepdims=True), classes, labels)


class Comparison(NamedTuple):
    difference: float  # The first's accuracy less the second's, in points.
    wins: int  # Chips that the first gets right more often than the second.
    losses: int
    p: float


def paired_test(first: xr.Dataset, second: xr.Dataset) -> Comparison:
    """Compare two selections from `select`, on the chips both tested.

    For one repeat on chips with no twins this is McNemar's exact test. Twins count together, and a
    lead must also hold across repeats or folds.

    >>> atrlib.paired_test(*(atrlib.select(predictions, name) for name in ("mine", "mskd-msrc"))).p
    """
    if not all(np.array_equal(first[name], second[name]) for name in ("truth", "path")):
        raise ValueError("A paired test needs predictions on the same chips.")
    if any(
        side.sizes.get(dim, 1) > 1 for side in (first, second) for dim in ("method", "condition")
    ):
        raise ValueError("Select one method and one condition on each side.")
    one, two = (_right(side).reshape(-1, side.sizes["chip"]) for side in (first, second))
    if np.isnan(lead := one - two).all(axis=1).any():
        raise ValueError("The two sides tested no chip in common.")
    by_chip = np.nansum(lead, axis=0)
    wins, losses = int((by_chip > 0).sum()), int((by_chip < 0).sum())
    p = lead_p_value(lead, *_groups_and_folds(first))
    return Comparison(float(100 * np.nanmean(lead)), wins, losses, p)


def _right(predictions: xr.Dataset) -> np.ndarray:
    """1 for a right answer, 0 for a wrong one or none, and NaN for a chip that was not tested."""
    guesses, blank = predictions.prediction.values, predictions.attrs.get("unjudged", UNKNOWN)
    right = (guesses == predictions.truth.values) & (guesses != blank)
    return np.where(predictions.tested.values, right, np.nan)


def _groups_and_folds(predictions: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    each = np.arange(predictions.sizes["chip"])
    groups, folds = predictions.get("twin", each), predictions.get("fold", 0 * each)
    return np.unique(groups, return_inverse=True)[1], np.asarray(folds, dtype=int)


def _draws(repeats: int, folds: np.ndarray) -> np.ndarray:
    """Number each (repeat, chip) by the training draw that judged it."""
    return (np.arange(repeats)[:, None] * (folds.max() + 1) + folds).ravel()
