"""Scores, intervals and paired tests, all derived from predictions. Rates are in per cent."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from atrlib.estimators.base import UNKNOWN

Z = stats.norm.ppf(0.975)


def wilson_interval(rate: float, count: float) -> tuple[float, float]:
    """The 95% interval of a rate, from 0 to 1, observed on `count` chips."""
    middle = rate + Z**2 / (2 * count)
    half = Z * np.sqrt(rate * (1 - rate) / count + Z**2 / (4 * count**2))
    return max((middle - half) / (1 + Z**2 / count), 0), min(
        (middle + half) / (1 + Z**2 / count), 1
    )


def summarise(predictions: xr.Dataset) -> pd.DataFrame:
    """One row for each method and condition: pooled and class-mean accuracy with 95% intervals.

    Repeats reuse chips, so they are averaged and do not narrow an interval; `spread` is their
    standard deviation. `unjudged` chips count as wrong.
    """
    truth, rows = predictions.truth.values, []
    about = {name: predictions.attrs[name] for name in ("data", "origin", "protocol")}
    methods, conditions = predictions.method.values, predictions.condition.values
    for (m, method), (c, condition) in product(enumerate(methods), enumerate(conditions)):
        tested, guesses = predictions.tested.values[m, c], predictions.prediction.values[m, c]
        if not tested.any():
            continue
        right = tested & (guesses == truth) & (guesses != UNKNOWN)
        each = right.sum(axis=1) / tested.sum(axis=1)
        members = [truth == label for label in np.unique(truth[tested.any(axis=0)])]
        counts = np.array([tested[:, chosen].sum() for chosen in members])
        class_mean = np.mean([right[:, chosen].sum() for chosen in members] / counts)
        # A mean of unequal classes is as uncertain as a pooled rate on this many chips.
        effective = len(counts) ** 2 / (len(tested) / counts).sum()
        chips = tested.sum() / len(tested)
        rates = {
            "accuracy": each.mean(),
            **dict(zip(("low", "high"), wilson_interval(each.mean(), chips), strict=True)),
            "spread": each.std(ddof=1) if len(each) > 1 else np.nan,
            "class_mean": class_mean,
            **dict(
                zip(
                    ("class_mean_low", "class_mean_high"),
                    wilson_interval(class_mean, effective),
                    strict=True,
                )
            ),
        }
        rows.append(
            about
            | {"method": str(method), "condition": str(condition), "repeats": len(each)}
            | {"chips": round(chips), "unjudged": (guesses == UNKNOWN).sum() / len(each)}
            | {name: 100 * rate for name, rate in rates.items()}
        )
    return pd.DataFrame(rows)


def select(
    predictions: xr.Dataset, method: str | None = None, condition: str | None = None
) -> xr.Dataset:
    """Select a method and a condition, by default the first of each.

    xarray's own `sel(method=...)` cannot, since it keeps that keyword for itself.
    """
    chosen = {"method": method, "condition": condition}
    return predictions.sel(
        {dim: name or predictions[dim].values[0] for dim, name in chosen.items()}
    )


def confusion(
    predictions: xr.Dataset, method: str | None = None, condition: str | None = None
) -> pd.DataFrame:
    """For each true class (rows), the share of its chips given each label, over all repeats."""
    case = select(predictions, method, condition)
    tested = case.tested.values
    truth = np.broadcast_to(case.truth.values, tested.shape)[tested]
    table = 100 * pd.crosstab(truth, case.prediction.values[tested], normalize="index")
    labels = [*table.index, *table.columns.difference(table.index)]
    return table.reindex(columns=labels, fill_value=0.0).rename_axis(
        index="true", columns="predicted"
    )


class Comparison(NamedTuple):
    difference: float  # The first's accuracy less the second's, in points.
    wins: int  # Chips that the first gets right more often than the second.
    losses: int
    p: float


def paired_test(first: xr.Dataset, second: xr.Dataset) -> Comparison:
    """Compare two selections from `select`, on the chips both tested.

    An exact two-sided sign test over chips, which for one repeat is McNemar's test.
    """
    if not all(np.array_equal(first[name], second[name]) for name in ("truth", "path")):
        raise ValueError("A paired test needs predictions on the same chips.")
    if any(
        side.sizes.get(dim, 1) > 1 for side in (first, second) for dim in ("method", "condition")
    ):
        raise ValueError("Select one method and one condition on each side.")
    both = first.tested.values & second.tested.values
    right = [(side.prediction.values == side.truth.values) & both for side in (first, second)]
    lead = (right[0].astype(int) - right[1]).reshape(-1, both.shape[-1]).sum(axis=0)
    wins, losses = int((lead > 0).sum()), int((lead < 0).sum())
    p = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
    return Comparison(float(100 * lead.sum() / both.sum()), wins, losses, float(p))
