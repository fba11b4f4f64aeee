"""A published figure stands only beside a run that reproduces it."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

import atrlib
from atrlib import figures

NOISE = "gaussian(18, changes='both')"
AS_PUBLISHED = {"protocol": "two-class", "data": "mstar-linear", "chip_size": "128 x 128"}


@pytest.fixture(scope="module")
def predictions(toy):
    methods = {
        "fractal-ssm": "fractal-ssm",
        "renamed": "fractal-svm",
        "fractal-conjugation": "fractal-conjugation(blocks=16)",
        "fractal-svm": DummyClassifier(),
    }
    return atrlib.evaluate(methods, *toy, ["clean", NOISE, NOISE.replace("18", "18, 'saturated'")])


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({}, [98.2, 81.7, 90.5, 76.3]),
        ({"data": "mstar"}, [98.2, 90.5]),
        ({"protocol": "two-class (non-standard)"}, []),
        ({"chip_size": "16 x 16"}, []),
        ({"data": "mstar to mstar-linear"}, []),
        ({"loading": '{"resize": true}'}, []),
    ],
)
def test_it_takes_the_same_protocol_chips_noise_and_method(predictions, changed, expected):
    table = figures.scores(predictions.assign_attrs(AS_PUBLISHED | changed))
    assert table.published.dropna().tolist() == expected


def test_salient_keypoints_are_as_many_as_karines(real):
    real("mstar")
    train, test = atrlib.split(atrlib.load("mstar", protocol="depression-15"), "depression-15")
    row = figures.scores(atrlib.evaluate("mskd-msrc", train, test)).iloc[0]
    ours = row.training_keypoints + row.features * row.chips
    assert ours == pytest.approx(figures.papers()["keypoints"]["depression-15"]["mskd"], rel=0.1)
    assert row.accuracy > 95 > row.published


def test_noise_from_the_peak_of_a_linear_chip_is_as_hard_as_fursovs(real):
    real("mstar-linear")
    sets = atrlib.split(atrlib.load("mstar-linear", protocol="two-class"), "two-class")
    table = figures.scores(atrlib.evaluate(["fractal-svm", "fractal-ssm"], *sets, [NOISE]))
    np.testing.assert_allclose(table.accuracy, table.published, atol=8)
