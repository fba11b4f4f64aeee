"""The recommended method's regression, against scikit-learn's and against refitting."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from atrlib.classifiers import ridge
from atrlib.classifiers.base import unit_rows
from atrlib.classifiers.mixture import Mixture, Trials
from atrlib.classifiers.multiview import MultiviewRidge, rare_class_gains


def clusters(rng, counts, spread=0.6, length=12):
    labels = np.repeat(np.arange(len(counts)), counts)
    centres = np.random.default_rng(1).normal(size=(len(counts), length))
    return (centres[labels] + spread * rng.normal(size=(len(labels), length))).astype("f4"), labels


def fitted_views(rows, labels, groups=None, mixture=Mixture((1.0, 3.0), 2.5, 0.05)):  # noqa: B008
    model = MultiviewRidge.standardising(rows, labels, {"texture": 4, "outline": 8})
    groups = np.arange(len(rows)) if groups is None else groups
    return model, model.fit_mixture(list(rows[:, None]), 0, labels, groups, mixture)


def reference(train, labels, test, gamma, penalty, weights=None):
    """Between unit vectors, exp(gamma * (inner product - 1)) is a Gaussian kernel."""
    peer = KernelRidge(alpha=penalty, kernel="rbf", gamma=gamma / 2)
    return peer.fit(train.astype(float), ridge.class_targets(labels), weights).predict(test)


@pytest.mark.parametrize("mirror", [False, True])
def test_the_mirrored_kernel_equals_training_on_both_images(rng, mirror):
    rows, labels = clusters(rng, [20, 15, 25])
    rows[:, 6:] = rng.normal(size=(60, 6)) / 2  # No class is another's mirror image.
    features, flip = rows.reshape(-1, 1, 2, 6), np.repeat([1, -1], 6)
    model = ridge.MirroredKernelRidge.fit(list(features[::2]), labels[::2], 2.0, mirror)
    assert model.mirror == mirror
    vectors = unit_rows(rows - model.mean.ravel())
    train = np.vstack([vectors[::2], vectors[::2] * flip][: 1 + mirror])
    expected = reference(train, np.tile(labels[::2], 1 + mirror), vectors[1::2], 2.0, ridge.RIDGE)
    np.testing.assert_allclose(model.scores(list(features[1::2])), expected, atol=2e-3)


def test_a_mixture_is_one_gaussian_kernel_on_the_weighted_views(rng):
    rows, labels = clusters(rng, [20, 15, 25])
    model, _ = fitted_views(rows[::2], labels[::2])
    texture, outline = np.split((rows - model.mean) * model.scale, [4], axis=1)
    texture = np.c_[np.ones(len(rows)), texture]
    vectors = np.c_[0.25**0.5 * unit_rows(texture), 0.75**0.5 * unit_rows(outline)]
    assert model.mirror
    train = np.vstack([vectors[::2], vectors[::2] * np.repeat([1, -1], [9, 4])])
    expected = reference(train, np.tile(labels[::2], 2), vectors[1::2], 2.5, 0.05)
    np.testing.assert_allclose(model.scores(list(rows[1::2, None])), expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_held_out_scores_equal_a_refit_without_each_group(seed):
    rng = np.random.default_rng(seed)
    rows, labels = clusters(rng, [12, 10, 14])
    vectors, groups = unit_rows(rows), np.unique(rng.integers(20, size=36), return_inverse=True)[1]
    trials = Trials([vectors], [vectors[:, :0]], labels, groups, mirror=False)
    scores, weights = trials.scores(Mixture((1.0,), 3.0, 0.05)), 1 / np.bincount(groups)[groups]
    for group in np.unique(groups):
        out = groups == group
        expected = reference(vectors[~out], labels[~out], vectors[out], 3.0, 0.05, weights[~out])
        np.testing.assert_allclose(scores[out], expected, atol=1e-3)


def test_a_view_of_noise_is_dropped_and_a_telling_one_is_kept(rng):
    rows, labels = clusters(rng, [50, 50, 50], spread=1.3)
    outline, noise = (unit_rows(rng.normal(size=(150, 6))) for _ in range(2))
    views = [outline, unit_rows(rows), noise]
    trials = Trials(views, [view[:, :0] for view in views], labels, np.arange(150), mirror=False)
    shares = trials.best(Mixture((1.0, 0.0, 0.0)), np.array([False, False, True])).shares
    assert shares[1] > 0 == shares[2]


@pytest.mark.parametrize("counts", [[500, 480, 7], [40] * 30, [1000, 1, 2, 3]])
def test_every_chip_is_dealt_and_every_system_knows_every_class(counts):
    labels = np.repeat(np.arange(len(counts)), counts)
    systems = ridge.deal(labels, room=200)
    assert set(np.concatenate(systems)) == set(range(len(labels)))
    assert len(systems) <= 2 * np.ceil(len(labels) / 200)
    for chips in systems:
        assert len(chips) == len(set(chips)) <= 200
        assert (np.bincount(labels[chips]) >= np.minimum(counts, 3)).all()


def test_a_large_set_loses_little_to_one_system(rng, monkeypatch):
    (train, labels), (test, truth) = (clusters(rng, [n] * 4, spread=0.9) for n in (400, 200))

    def accuracy():
        scores = fitted_views(train, labels)[0].scores(list(test[:, None]))
        return np.mean(scores.argmax(axis=1) == truth)

    whole = accuracy()
    monkeypatch.setattr(ridge, "MAX_VECTORS", 300)
    assert 0.8 < whole < 1 and accuracy() >= whole - 0.02


def test_a_rare_class_is_raised_only_where_that_costs_nothing():
    counts, labels = np.array([800, 500, 25]), np.zeros(100, int)
    apart, overlapping = np.tile([0.9, 0, 0.1], (100, 1)), np.tile([0.6, 0, 0.4], (100, 1))
    assert rare_class_gains(counts, apart, labels).tolist() == [1, 1, 4]
    assert rare_class_gains(counts, overlapping, labels).tolist() == [1, 1, 1]
