"""Probabilities and refusals, for our methods and for anyone's."""

import numpy as np
import pytest
from samples import toy_chips
from scipy import special
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import atrlib
from atrlib.classifiers.calibration import Calibration, best_sharpness


def test_the_sharpness_that_drew_the_labels_is_recovered(rng):
    scores = rng.normal(size=(20_000, 4))
    labels = rng.multinomial(1, special.softmax(2.5 * scores, axis=1)).argmax(axis=1)
    assert best_sharpness(scores, labels)[0] == pytest.approx(2.5, rel=0.03)


def test_a_perfect_record_on_few_chips_is_not_certainty():
    calibration = Calibration.fit(np.eye(2)[[0, 1] * 4], np.ones(8), np.array([0, 1] * 4))
    assert calibration.probabilities(np.eye(2)[:1])[0, 0] == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize("held_out", [25, 400])
def test_a_threshold_keeps_the_asked_share_of_new_chips(rng, held_out):
    thresholds = [Calibration(1.0, rng.random(held_out)).threshold(0.9) for _ in range(2000)]
    assert 1 - np.mean(thresholds) == pytest.approx(0.9, abs=0.005)


@pytest.mark.parametrize("estimator", [SVC(), KNeighborsClassifier(15)])
def test_any_classifier_is_calibrated_and_keeps_its_labels(rng, estimator):
    labels = np.arange(4600) % 3
    rows = 1.5 * np.eye(3)[labels] + rng.normal(size=(4600, 3))
    model, test = atrlib.Calibrated(estimator).fit(rows[:600], labels[:600]), rows[600:]
    plain = estimator.fit(rows[:600], labels[:600]).predict(test)
    np.testing.assert_array_equal(model.predict(test), plain)
    accuracy = np.mean(plain == labels[600:])
    assert model.predict_proba(test).max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)
    assert model.knows(test, keep=0.8).mean() == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize("name", ["multiview-kernel", "outline-kernel", "fractal-ssm", "mskd-msrc"])
def test_strangers_are_refused_and_a_saved_model_does_the_same(rng, tmp_path, name):
    train, test = toy_chips(0, 30), toy_chips(1, 20, tuple("abcdef"))
    known, strangers = test.values[:60], test.values[60:]
    clutter = 12 * rng.rayleigh(size=(20, 64, 64))
    clutter[0] = 0
    model = atrlib.method(name).fit(train, train.label)
    assert model.knows(known).mean() > 0.8
    assert model.knows(strangers).mean() < 0.15 and not model.knows(clutter).any()
    assert model.knows(clutter, keep=1).sum() < 20

    atrlib.save_model(model, tmp_path / "model.npz")
    loaded = atrlib.load_model(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.knows(test), model.knows(test))
    np.testing.assert_array_equal(loaded.predict_proba(test), model.predict_proba(test))
    np.testing.assert_allclose(model.predict_proba(clutter[:1]), 1 / 3)


def test_one_chip_a_class_gives_labels_but_no_probabilities(toy):
    train = toy[0][::12]
    model = atrlib.method().fit(train, train.label)
    assert model.score(toy[1], toy[1].label) > 0.9
    with pytest.raises(ValueError, match="held out"):
        model.predict_proba(toy[1])


def test_real_clutter_and_real_unknown_vehicles_are_refused(mstar, real):
    train, test = atrlib.split(mstar, "three-class")
    vehicles = atrlib.split(mstar, "soc")[1]
    clutter = atrlib.load(real("mstar-clutter"), (128, 128))
    model = atrlib.method().fit(train, train.label)
    assert model.knows(test).mean() == pytest.approx(0.95, abs=0.03)
    assert model.knows(vehicles[~vehicles.label.isin(train.label)]).mean() < 0.12
    assert model.knows(clutter).mean() < 0.02
