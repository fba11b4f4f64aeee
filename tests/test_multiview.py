"""The recommended method on chips: its views, its projection and its accuracy."""

import os

import cv2
import numpy as np
import pytest
from samples import toy_chip

import atrlib
from atrlib import parallel
from atrlib.classifiers import ridge
from atrlib.data.chips import make_chips
from atrlib.features import outlines, views


def fields(rng, count):
    """Scenes with no target, whose classes differ in the grain of their speckle."""
    labels = np.arange(count) % 2
    noise = rng.normal(size=(count, 48, 48, 2)).astype(np.float32)
    waves = [
        cv2.GaussianBlur(n, (0, 0), 0.7 + 0.15 * k) for n, k in zip(noise, labels, strict=True)
    ]
    chips = np.linalg.norm(waves, axis=3)
    return chips / chips.mean(axis=(1, 2), keepdims=True), labels


@pytest.mark.parametrize("name", views.VIEWS)
def test_a_view_follows_the_target_more_than_its_mirroring_and_only_level_reads_gain(rng, name):
    view, chip, other = views.VIEWS[name], toy_chip(0, rng), toy_chip(1, rng)
    mirrored = np.linalg.norm(view(chip[:, ::-1].copy()) - view(chip))
    assert mirrored < np.linalg.norm(view(other) - view(chip))
    shift = np.log(8) if name == "level" else 0
    np.testing.assert_allclose(view(8 * chip), view(chip) + shift, atol=1e-4)


def test_lone_targets_need_only_the_outline_and_scenes_get_other_views(rng, toy):
    assert atrlib.method().fit(toy[0], toy[0].label).views_ == {"outline": 1}
    train, test = fields(rng, 80), fields(rng, 100)
    model = atrlib.method().fit(*train)
    assert model.views_.get("outline", 0) < 0.3 and sum(model.views_.values()) == pytest.approx(1)
    assert model.score(*test) > 0.95 > 0.85 > atrlib.method(mix=False).fit(*train).score(*test)

    explained = model.explain(test[0][0])
    assert explained.label == 0 and explained.views == model.views_
    assert max(explained.evidence, key=explained.evidence.get) != "outline"
    assert (train[1][explained.neighbours] == 0).mean() > 0.5


def test_a_class_that_only_the_second_band_shows_is_found(rng):
    def with_bands(count):
        chips, labels = fields(rng, count)
        return np.stack([rng.permutation(chips), chips], axis=1), labels

    model, (test, truth) = atrlib.method().fit(*with_bands(80)), with_bands(100)
    assert model.score(test, truth) > 0.9
    with pytest.raises(ValueError, match="fitted on 2 bands, not 1"):
        model.predict(test[:, 0])


def test_the_processes_that_large_sets_get_change_no_score(toy, monkeypatch):
    model = atrlib.method().fit(toy[0], toy[0].label)
    here = model.decision_function(toy[1])
    monkeypatch.setattr(parallel, "WORTH_PROCESSES", 0)
    with atrlib.computing(workers=2, block_size=4):
        assert os.getpid() not in set(parallel.map_small_steps(lambda _: os.getpid(), range(8)))
        np.testing.assert_allclose(model.decision_function(toy[1]), here, atol=1e-6)


def test_the_order_of_the_training_chips_changes_nothing(rng):
    (train, labels), (test, _) = fields(rng, 40), fields(rng, 10)
    order = rng.permutation(40)
    one, two = (atrlib.method().fit(train[o], labels[o]) for o in (np.arange(40), order))
    np.testing.assert_array_equal(one.predict_proba(test), two.predict_proba(test))


@pytest.mark.parametrize("depression", [5, 45, 60])
def test_the_window_undoes_the_foreshortening_of_slant_range(depression):
    def window(angle):
        rows, cols = np.indices((128, 128)) - 63.5
        ground = rows / np.cos(np.deg2rad(angle))
        chip = 1 + 100 * np.exp(-(((ground / 18) ** 2 + (cols / 8) ** 2) ** 2))
        found = outlines.target_window(chip, stretch=outlines.stretch(angle, 17))
        return found.sum(axis=1) / found.sum()

    assert np.abs(window(depression) - window(17)).sum() < 0.06


@pytest.mark.parametrize("name", ["multiview-kernel", "outline-kernel"])
def test_projection_recognises_foreshortened_targets_only_where_rows_are_slant_range(rng, name):
    def vehicles(depression):
        """Two classes that differ only in length, by the ratio of the two angles' cosines."""
        labels = np.arange(30) % 2
        lengths = np.where(labels, 40, 30) * np.cos(np.deg2rad(depression))
        shapes = [cv2.ellipse(np.ones((96, 96)), ((48, 48), (14, n), 0), 9, -1) for n in lengths]
        facts = [{"label": str(label), "depression": depression} for label in labels]
        return make_chips(shapes * rng.rayleigh(size=np.shape(shapes)), facts)

    train, test = vehicles(17), vehicles(45)
    model = atrlib.method(name).fit(train.assign_coords(geometry="slant"), train.label)
    slant, ground = (
        model.score(test.assign_coords(geometry=plane), test.label) for plane in ("slant", "ground")
    )
    assert slant > 0.9 and ground == model.score(test.values, test.label) < slant - 0.2


@pytest.mark.parametrize(
    ("protocol", "least"), [("serial-variants", 0.99), ("depression-45", 0.68)]
)
def test_real_vehicles(mstar, protocol, least):
    train, test = atrlib.split(mstar, protocol)
    assert atrlib.method().fit(train, train.label).score(test, test.label) >= least


@pytest.mark.parametrize(("data", "least"), [("s1-land", 0.9), ("opensarship-slc", 0.55)])
def test_real_chips_of_another_sensor(real, data, least):
    real(data)
    train, test = atrlib.split(atrlib.load(data))
    assert atrlib.method().fit(train, train.label).score(test, test.label) >= least


def test_a_rare_real_class_keeps_its_recall_as_the_others_grow(mstar, rng, monkeypatch):
    monkeypatch.setattr(ridge, "MAX_VECTORS", 1500)  # Several systems, from few chips.
    train, test = atrlib.split(mstar, "five-class")
    rare, others = (
        rng.permutation(np.flatnonzero((train.label == "T62") == r)) for r in (True, False)
    )
    recalls = []
    for count in 80, 800:
        chosen = train[np.r_[rare[:20], others[:count]]]
        labels = atrlib.method().fit(chosen, chosen.label).predict(test[test.label == "T62"])
        recalls.append(np.mean(labels == "T62"))
    assert recalls[0] > 0.7 and recalls[1] > recalls[0] - 0.05
