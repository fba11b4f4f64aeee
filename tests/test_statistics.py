"""Intervals and tests, against closed forms and by simulation."""

import numpy as np
import pytest
from scipy import stats

from atrlib.evaluation.intervals import lead_p_value, rate_interval

CHIPS, TRIES = 400, 600
EACH, ONE_FOLD = np.arange(CHIPS), np.zeros(CHIPS, int)
FIVE_FOLDS, FOURS = EACH // 80, EACH // 4


def answers(rng, repeats, spread, groups, folds):
    """Right on 70% of chips over all draws. Chips are hard for every draw, and twins err together."""
    draws = 0.7 + spread * rng.standard_normal((repeats, folds.max() + 1))
    hardness = rng.random(groups.max() + 1)[groups]
    return (hardness < draws[:, folds]).astype(float)


CASES = {
    "one fit": (1, 0, EACH, ONE_FOLD),
    "repeats that agree": (5, 0, EACH, ONE_FOLD),
    "five splits": (5, 0.064, EACH, ONE_FOLD),
    "three draws": (3, 0.08, EACH, ONE_FOLD),
    "twins": (1, 0, FOURS, ONE_FOLD),
    "folds of twins": (1, 0.05, FOURS, FIVE_FOLDS),
}


@pytest.mark.parametrize("case", CASES)
def test_an_interval_covers_the_truth_about_95_times_in_100(case, rng):
    intervals = [
        rate_interval(answers(rng, *CASES[case]), np.ones(CHIPS), *CASES[case][2:])
        for _ in range(TRIES)
    ]
    assert 0.925 < np.mean([low < 0.7 < high for _, low, high in intervals]) < 0.99


@pytest.mark.parametrize("case", CASES)
def test_equal_methods_seldom_differ_and_unequal_ones_do(case, rng):
    def p(handicap):
        first, second = (answers(rng, *CASES[case]) for _ in range(2))
        return lead_p_value(first - second * (rng.random(CHIPS) >= handicap), *CASES[case][2:])

    assert np.mean([p(0) < 0.05 for _ in range(TRIES)]) < 0.075
    assert np.mean([p(0.6) < 0.05 for _ in range(50)]) > 0.8


def test_one_fit_gives_wilsons_interval_and_mcnemars_test():
    right = np.where(EACH < 300, EACH < 270, np.nan)[None]
    wilson = stats.binomtest(270, 300).proportion_ci(method="wilson")
    assert rate_interval(right, np.ones(CHIPS), EACH, ONE_FOLD) == pytest.approx((0.9, *wilson))
    lead = np.r_[np.ones(14), -np.ones(5), np.zeros(CHIPS - 19)][None]
    assert lead_p_value(lead, EACH, ONE_FOLD) == pytest.approx(stats.binomtest(14, 19).pvalue)
