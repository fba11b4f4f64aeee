"""Intervals and p-values that allow for chips, for twins among them, and for training draws.

Values come as (repeats, chips) arrays that are NaN where a chip was not tested.
"""

import numpy as np
from scipy import special

Z = special.ndtri(0.975)


def wilson_interval(rate: float, count: float) -> tuple[float, float]:
    """The 95% interval of a rate, from 0 to 1, observed on `count` independent chips."""
    middle, scale = rate + Z**2 / (2 * count), 1 + Z**2 / count
    half = Z * np.sqrt(rate * (1 - rate) / count + Z**2 / (4 * count**2))
    return max((middle - half) / scale, 0), min((middle + half) / scale, 1)


def rate_interval(
    right: np.ndarray, weights: np.ndarray, groups: np.ndarray, folds: np.ndarray
) -> tuple[float, float, float]:
    """A weighted rate and its 95% interval.

    Wilson's interval, on as many chips as the groups of twins are worth, is joined with Student's
    over the repeats. Folds differ in their chips as well as in their training, so there the wider
    of the two stands.
    """
    weights = np.where(np.isnan(right), 0, weights)
    right = np.nan_to_num(right)
    rate = np.average(right, weights=weights)
    count = weights.sum() ** 2 / np.square(weights).sum() / len(right)
    count /= _design_effect(weights * (right - rate), weights, groups)
    low, high = wilson_interval(rate, count)
    by_repeat = np.average(right, axis=1, weights=weights)
    by_fold = [
        np.average(right[:, folds == fold], weights=weights[:, folds == fold])
        for fold in np.unique(folds[weights.any(axis=0)])
    ]
    below, above = np.hypot(
        np.maximum([rate - low, high - rate], _half_width(by_fold)), _half_width(by_repeat)
    )
    return rate, max(rate - below, 0), min(rate + above, 1)


def lead_p_value(lead: np.ndarray, groups: np.ndarray, folds: np.ndarray) -> float:
    """How likely so large a mean lead (1, 0 or -1 for each chip) is between equal methods.

    It is the largest p of three tests, each against one source of luck: an exact sign test over
    chips, Durkalski's over groups of twins, and Student's over repeats or folds.
    """
    tested, lead = ~np.isnan(lead), np.nan_to_num(lead)
    by_chip = lead.sum(axis=0)
    wins, losses = (by_chip > 0).sum(), (by_chip < 0).sum()
    if wins + losses == 0:
        return 1.0
    values = [2 * special.bdtr(min(wins, losses), wins + losses, 0.5)]
    chips_error = np.linalg.norm(np.bincount(groups, by_chip)) / tested.sum()
    mean = abs(lead.sum()) / tested.sum()
    if np.bincount(groups).max() > 1:
        values.append(2 * special.ndtr(-mean / chips_error) if chips_error else 1)
    by_repeat = lead.sum(axis=1) / tested.sum(axis=1)
    if draws_error := _standard_error(by_repeat):
        error = np.hypot(draws_error, chips_error)
        freedom = (len(lead) - 1) * (
            error / draws_error
        ) ** 2  # Welch's 4 is too bold for few repeats.
        values.append(2 * special.stdtr(freedom, -mean / error))
    counts = np.bincount(folds, tested.sum(axis=0))
    by_fold = np.bincount(folds, by_chip)[counts > 0] / counts[counts > 0]
    if folds_error := _standard_error(by_fold):
        values.append(2 * special.stdtr(len(by_fold) - 1, -mean / folds_error))
    return float(min(max(values), 1))


def _design_effect(errors: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> float:
    """How many chips are worth one independent chip, where twins err together."""
    # With no errors to judge by, twins are taken to be copies.
    terms = errors if np.abs(errors).max() > 1e-12 else weights
    together = sum(np.square(np.bincount(groups, row)).sum() for row in terms)
    return max(together / np.square(terms).sum(), 1)


def _standard_error(values: np.ndarray | list) -> float:
    return float(np.std(values, ddof=1) / np.sqrt(len(values))) if np.ptp(values) > 1e-12 else 0.0


def _half_width(values: np.ndarray | list) -> float:
    error = _standard_error(values)
    return error * special.stdtrit(len(values) - 1, 0.975) if error else 0.0
