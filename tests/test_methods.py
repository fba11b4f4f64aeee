"""One suite for every method."""

import json

import cv2
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import atrlib
from atrlib.methods import METHODS

NETWORKS = {"aconvnet": {"epochs": 40, "jitter": 2}, "resnet18": {"epochs": 30, "side": 32}}


@pytest.fixture(
    scope="module", params=[name for name in METHODS if name not in ("network", "size-control")]
)
def fitted(request, toy):
    if request.param in NETWORKS:
        pytest.importorskip("torch", reason="needs the torch extra")
    return atrlib.method(request.param, **NETWORKS.get(request.param, {})).fit(toy[0], toy[0].label)


def test_it_recognises_easy_targets_unless_it_is_the_control(fitted, toy):
    accuracy = fitted.score(toy[1], toy[1].label)
    assert accuracy < 0.7 if fitted.name == "corners-control" else accuracy > 0.9


def test_padding_a_single_band_and_phase_change_no_score(fitted, toy):
    padded = np.pad(toy[1].values, [(0, 0), (3, 40), (17, 0)])
    for chips in padded, 1j * padded[:, None]:
        np.testing.assert_array_equal(fitted.judge(chips).scores, fitted.judge(toy[1]).scores)


def test_scores_agree_with_labels_and_ignore_gain_order_and_workers(fitted, toy):
    chips = toy[1].values
    scores = fitted.decision_function(chips)
    np.testing.assert_array_equal(fitted.classes_[scores.argmax(axis=1)], fitted.predict(toy[1]))
    with atrlib.computing(workers=1, block_size=1):
        np.testing.assert_allclose(
            fitted.decision_function(chips[::-1] / 1024)[::-1], scores, atol=1e-4
        )


def test_a_blank_chip_is_unknown_and_reported(fitted, toy):
    chips = toy[1].values.copy()
    chips[0], chips[1] = 0, 7
    with pytest.warns(UserWarning, match="2 of 15 chips"):
        labels = fitted.predict(chips)
    assert labels[:2].tolist() == ["unknown"] * 2
    np.testing.assert_array_equal(labels[2:], fitted.predict(chips[2:]))


def test_it_survives_saving(fitted, toy, tmp_path):
    if fitted.name in NETWORKS:  # Saving calibrates, which trains five times more.
        fitted = clone(fitted).set_params(epochs=3).fit(toy[0], toy[0].label)
    atrlib.save_model(fitted, tmp_path / "model.npz")
    loaded = atrlib.load_model(tmp_path / "model.npz")
    assert loaded.get_params() == fitted.get_params()
    np.testing.assert_array_equal(
        loaded.decision_function(toy[1]), fitted.decision_function(toy[1])
    )


def test_a_clone_is_unfitted_and_bad_chips_are_named(fitted, toy):
    with pytest.raises(NotFittedError):
        clone(fitted).predict(toy[1])
    with pytest.raises(ValueError, match="Chip 0 has NaN"):
        fitted.predict(toy[1] * np.nan)
    with pytest.raises(ValueError, match="For one chip"):
        fitted.predict(toy[1][0])
    assert len(fitted.predict(toy[1][:0])) == 0


def test_two_classes_give_one_signed_score_and_blank_training_chips_are_counted(toy):
    train, test = (chips[chips.label != "gamma"].copy() for chips in toy)
    train[0] = 0
    model = atrlib.method("fractal-ssm").fit(train, train.label)
    assert model.chips_without_features_ == 1
    np.testing.assert_array_equal(model.decision_function(test) > 0, test.label == "beta")


def spectrum(chip):
    return np.abs(np.fft.fft2(chip))[:8, :8]


@pytest.mark.parametrize("name", ["fractal-conjugation", "fractal-svm", "mskd-msrc"])
def test_a_feature_function_goes_in_front_of_our_classifiers(toy, tmp_path, name):
    model = atrlib.method(name, features=spectrum).fit(toy[0], toy[0].label)
    atrlib.save_model(model, file := tmp_path / "model.npz")
    assert atrlib.load_model(file, features=spectrum).score(toy[1], toy[1].label) > 0.7
    with pytest.raises(ValueError, match="features"):
        atrlib.load_model(file)


def test_a_model_from_a_newer_release_or_with_a_pickle_is_refused(tmp_path):
    np.savez(tmp_path / "new.npz", header=json.dumps({"format": 99}))
    np.savez(tmp_path / "pickled.npz", header=np.array([print], dtype=object))
    for name, message in ("new.npz", "newer"), ("pickled.npz", "pickle"):
        with pytest.raises(ValueError, match=message):
            atrlib.load_model(tmp_path / name)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("mskd-msr", "Did you mean 'mskd-msrc'"),
        ("mskd-msrc(epsilonn=0.2)", "Did you mean 'epsilon'"),
        ("mskd-msrc(epsilon='0.2')", "epsilon must be"),
        ("mskd-msrc(0.2)", "by name"),
        ("mskd-msrc(epsilon=print(1))", "literals"),
        ("fractal-ssm(blocks=20)", "blocks must be"),
        ("no_such_module:Thing", "Cannot import"),
    ],
)
def test_a_bad_method_is_refused_by_name(spec, message):
    with pytest.raises(ValueError, match=message):
        atrlib.method(spec)


@pytest.mark.parametrize(("name", "least"), [("mskd-msrc", 0.93), ("fractal-ssm", 0.982)])
@pytest.mark.parametrize("copy", ["mstar", "mstar-linear"])
def test_real_two_class_scores(real, name, least, copy):
    chips = atrlib.load(next(real(copy).glob("*TARGETS_CHIPS*")))
    train, test = atrlib.split(chips, "two-class")
    assert atrlib.method(name).fit(train, train.label).score(test, test.label) >= least


@pytest.mark.parametrize(("angles", "mirrored"), [([0, 45, 90, 135], False), ([0, 45, 90], True)])
def test_the_outline_kernel_tells_apart_classes_that_mirror_each_other(rng, angles, mirrored):
    labels = np.tile(angles, 24)
    bars = [cv2.ellipse(np.ones((64, 64)), ((32, 32), (30, 8), int(a)), 8, -1) for a in labels]
    chips, half = bars * rng.rayleigh(size=np.shape(bars)), len(labels) // 2
    model = atrlib.method("outline-kernel").fit(chips[:half], labels[:half])
    assert model.classifier_.mirror == mirrored
    assert model.score(chips[half:], labels[half:]) == 1
