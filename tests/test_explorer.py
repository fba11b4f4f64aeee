import numpy as np
import pytest
from matplotlib.text import Text
from samples import toy_chips, write_tree
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neighbors import KNeighborsClassifier

import atrlib
from atrlib import features
from atrlib.figures.explorer import Explorer
from atrlib.figures.replay import Replay, latest_run


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


class Witness(ClassifierMixin, BaseEstimator):
    """Its first class score is a sum over the chip that it was shown, and its second the training's."""

    def fit(self, X, y):
        self.classes_, self.total_ = np.unique(y), np.asarray(X, float).sum()
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])

    def decision_function(self, X):
        return np.c_[np.asarray(X, float).sum(axis=1), np.full((len(X), 2), self.total_)]


@pytest.fixture
def saved(bench, toy):
    """A run of a user's method on files, two of which copy a training chip of another class."""
    train, test = toy
    test = test.copy()
    test[[2, 7]] = train.values[[15, 30]] + np.eye(64)
    chips = atrlib.load(write_tree(bench / "chips", train, test.clip(0, 255)))
    methods = {"mine": KNeighborsClassifier(1), "ours": "fractal-ssm"}
    return atrlib.record("demo", methods, *atrlib.split(chips))


@pytest.mark.filterwarnings("ignore:.*twin")
def test_a_saved_run_explains_an_error_of_a_users_method(saved):
    explorer = Explorer(latest_run().name)
    index = saved.predictions.path.values.tolist().index("test/alpha/1-2.png")
    assert index in explorer.lists("mine")["alpha taken for beta"]
    shown = texts(explorer.plot(index, "mine"))
    assert any(text.startswith("alpha, taken for beta\ntest/alpha/1-2.png") for text in shown)
    assert {"chosen", "true, 1 behind", "the method is given the whole chip"} <= set(shown)
    nearest = [text.split("\n") for text in shown if text.startswith("beta (chosen)")]
    assert nearest[0][2] == "0-3.png" and float(nearest[0][1]) > 0.99 > float(nearest[1][1])
    assert sum(text.startswith("alpha (true)") for text in shown) == 3


@pytest.mark.filterwarnings("ignore:.*twin")
def test_a_list_opens_at_its_first_chip(saved):
    controls = Explorer(saved).controls
    controls["method"].value = "ours"
    first = bytes(controls["picture"].value)
    controls["list"].value = "All chips"
    controls["step"].value = 12
    controls["list"].value = "Errors"
    assert controls["step"].value == 1 and bytes(controls["picture"].value) == first
    controls["next"].click()
    assert controls["status"].value.startswith("2 of 2") and controls["next"].disabled


@pytest.mark.filterwarnings("ignore:.*twin")
def test_missing_or_other_chips_are_refused(saved, bench, toy):
    with pytest.raises(ValueError, match="not the run's chips"):
        Explorer(saved, *toy)
    (bench / "chips/test/beta/1-0.png").unlink()
    with pytest.raises(ValueError, match=r"beta/1-0\.png is no longer among them"):
        Explorer(saved)
    assert latest_run() is None


@pytest.mark.parametrize("protocol", ["random", "five-fold"])
def test_conditions_are_replayed_as_the_method_met_them(protocol):
    sets = atrlib.split(toy_chips(0, 10), protocol)
    conditions = ["gaussian(10, changes='both')", "training(2)", "clutter-swapped"]
    conditions += ["random-split(9)"] if protocol == "random" else []
    predictions = atrlib.evaluate(Witness(), *sets, conditions, repeats=2, seed=3)
    replay = Replay(predictions, *sets)
    for name in conditions:
        case = atrlib.select(predictions, condition=name).sel(repeat=1)
        index = np.flatnonzero(case.tested)[-1]
        train, chip, note = replay.trial(name, 1, index)
        seen = [chip.values.sum(dtype=float), train.values.sum(dtype=float)]
        assert not note and seen == pytest.approx(case.score.values[index, :2], rel=1e-6), name


def test_each_method_draws_what_it_reads_even_on_a_blank_chip(toy):
    train, test = toy[0], toy[1].copy()
    test[3] = 0
    methods = [
        "fractal-ssm(window=32, blocks=16)",
        "mskd-msrc",
        "outline-kernel",
        "multiview-kernel",
        "corners-control",
    ]
    explorer = Explorer(atrlib.evaluate(methods, train, test), train, test)
    (window,) = explorer.plot(0).axes[0].patches
    row, col = features.centre_of_mass(features.grey_levels(test.values[0]) ** 0.5)
    assert window.get_bbox().bounds == pytest.approx((col - 16, row - 16, 32, 32))
    count = explorer.predictions.features.values[1, 0, 0, 0]
    assert {"salient region", f"{count:.0f} keypoints"} <= set(texts(explorer.plot(0, "mskd-msrc")))
    assert {"What counted", "the method's window"} <= set(
        texts(explorer.plot(0, "outline-kernel", explain=True))
    )
    assert "the method's window" in texts(explorer.plot(0, "multiview-kernel", explain=True))
    assert len(explorer.plot(0, "corners-control").axes[0].patches) == 4
    for method in methods:
        assert "alpha, not judged\nalpha/1-3.png" in texts(explorer.plot(3, method, explain=True))


def test_an_explanation_points_at_the_target_and_at_chips_of_its_class(toy):
    found = atrlib.method("outline-kernel").fit(toy[0], toy[0].label).explain(toy[1][7])
    assert found.label == "beta" and set(toy[0].label.values[found.neighbours]) == {"beta"}
    assert found.relevance.shape == found.window.shape
    assert np.abs(np.subtract(divmod(found.relevance.argmax(), 72), 36)).max() < 14
