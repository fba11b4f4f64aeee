import numpy as np
import pytest
import xarray as xr
from samples import toy_chips
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import atrlib
from atrlib.estimators.base import Judgement
from atrlib.estimators.control import CornerCorrelation
from atrlib.evaluation import degradations
from atrlib.evaluation.intervals import wilson_interval
from atrlib.evaluation.scorecard import Scorecard

SEEN = []


class Cheat(ClassifierMixin, BaseEstimator):
    """Reads any label or path in reach, and otherwise bets that the classes come in order."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        SEEN.append(X)
        told = getattr(X, "coords", {})
        if "label" in told or "path" in told:
            return (
                told["label"].values
                if "label" in told
                else [p.split("/")[0] for p in X.path.values]
            )
        return np.repeat(self.classes_, len(X) // len(self.classes_))


class InsideCheat(CornerCorrelation):
    """The same, posing as one of ours, which get chips and not bare arrays."""

    def judge(self, X):
        cheat = Cheat().fit(None, self.classes_)
        return Judgement(np.array(cheat.predict(X)), *super().judge(X)[1:])


@pytest.mark.parametrize("identical_pixels", [False, True])
@pytest.mark.filterwarnings("ignore:Chips under two labels")
def test_a_cheat_gains_nothing(toy, identical_pixels):
    test = toy_chips(seed=2, per_class=60)
    if identical_pixels:
        test[:] = test.values[0]
    assert Cheat().fit(None, test.label).score(test, test.label) == 1
    SEEN.clear()
    assert (
        atrlib.summarise(atrlib.evaluate([Cheat(), InsideCheat()], toy[0], test)).accuracy.max()
        < 45
    )
    outside, inside = SEEN
    assert type(outside) is np.ndarray and outside.shape == (180, 64 * 64)
    assert list(inside.coords) == ["depression", "geometry"] and not inside.attrs


def test_bare_estimators_run_seeded_beside_ours(toy):
    methods = [SVC(), RandomForestClassifier(20), atrlib.method("fractal-ssm", blocks=16)]
    first, again = (atrlib.evaluate(methods, *toy, repeats=2) for _ in range(2))
    assert first.method.values.tolist() == [
        "SVC",
        "RandomForestClassifier",
        "fractal-ssm(blocks=16)",
    ]
    xr.testing.assert_equal(first.score, again.score)
    assert not np.array_equal(*atrlib.select(first, "RandomForestClassifier").score)
    assert (first["class"][first.score[2].argmax("class")] == first.truth).all()


def test_the_order_and_names_of_files_change_no_prediction(toy, rng):
    orders = [rng.permutation(len(chips)) for chips in toy]
    mixed = [chips[order].drop_vars("path") for chips, order in zip(toy, orders, strict=True)]
    conditions = ["gaussian(10, changes='both')"]
    plain, other = (
        atrlib.evaluate(RandomForestClassifier(5), *sets, conditions) for sets in (toy, mixed)
    )
    np.testing.assert_array_equal(plain.score.isel(chip=orders[1]), other.score)


@pytest.mark.parametrize(
    "name", ["multiview-kernel", "mskd-msrc", "fractal-ssm", "corners-control"]
)
def test_lent_chips_are_only_read_and_give_the_scores_of_a_direct_fit(toy, name):
    train, test = (chips.copy() for chips in toy)
    train.values.flags.writeable = test.values.flags.writeable = False
    evaluated = atrlib.evaluate(name, train, test, confidence=True)
    direct = atrlib.method(name).fit(toy[0], toy[0].label).decision_function(toy[1])
    np.testing.assert_allclose(evaluated.score.squeeze(), direct, atol=1e-3)


@pytest.mark.parametrize("method", ["fractal-ssm", KNeighborsClassifier(1, metric="cosine")])
def test_a_new_split_scores_as_if_its_chips_had_been_given(toy, method):
    again = atrlib.evaluate(method, *toy, ["random-split(12)"]).squeeze()
    chips, tested = xr.concat(toy[::-1], "chip"), again.tested.values
    direct = atrlib.evaluate(method, chips[~tested], chips[tested]).squeeze()
    assert (~tested).sum() == 12
    np.testing.assert_array_equal(again.score[tested], direct.score)


def test_conditions_change_what_they_say_and_all_methods_see_the_same(toy):
    conditions = ["clean", "rayleigh(9)", "training(2)", "random-split(12)", "aspect-blocks(12)"]
    methods = {"a": "fractal-conjugation", "b": "fractal-conjugation"}
    result = atrlib.evaluate(methods, *toy, conditions, repeats=2)
    np.testing.assert_array_equal(*result.score)
    assert result.changes.values.tolist() == ["nothing", "test", "train", "split", "split"]
    assert result.training_chips[0, :, 0].values.tolist() == [36, 36, 6, 12, 12]
    assert result.tested[0, :, 0].sum("chip").values.tolist() == [15, 15, 15, 39, 39]
    same = [np.array_equal(*repeats, equal_nan=True) for repeats in result.score[0]]
    assert same == [True, False, False, False, False]


def test_noise_has_its_stated_strength(rng):
    chip = np.full((200, 200), 100.0)
    chip[0] = 255
    error = degradations.gaussian(chip, rng, 22) - chip
    assert 10 * np.log10(255**2 / np.mean(error[1:] ** 2)) == pytest.approx(22, abs=0.1)
    added = (degradations.rayleigh(chip, rng, 10) - chip)[1:].ravel()
    assert stats.kstest(added, stats.rayleigh(scale=10).cdf).pvalue > 0.01
    assert np.mean(degradations.impulse(chip, rng, 0.1) != chip) == pytest.approx(0.1, abs=0.01)
    assert np.var((degradations.speckle(chip, rng, 4) / chip) ** 2) == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize(
    "spec", ["gaussian(300)", "rayleigh(0)", "power(1)", "impulse(0)", "shift(0)"]
)
@pytest.mark.parametrize("units", [lambda c: c / 4000, lambda c: 20 * np.log10((c + 1) / 300)])
def test_a_condition_returns_a_chip_in_its_own_units(toy, rng, spec, units):
    _, changed = atrlib.condition(spec).apply(toy[0], test := units(toy[1]), rng)
    np.testing.assert_allclose(changed, test, atol=1e-5 * float(abs(test).max()))


def test_the_peak_of_the_noise_is_the_brightest_pixel_unless_told_otherwise(rng):
    chip = np.full((200, 200), 1.0)
    chip[0], chip[1, 0] = 2, 8
    for peak, level in ("brightest", 8), ("saturated", 2):
        noise = (degradations.gaussian(chip, rng, 40, peak) - chip)[2:]
        assert noise.std() == pytest.approx(level / 100, rel=0.02)


@pytest.mark.parametrize("spec", ["gaussian(10)", "shift(5)", "occlusion(0.5)", "target-only"])
def test_conditions_ignore_padding_and_keep_bands_and_phase_together(toy, spec):
    def changed(chips):
        return atrlib.condition(spec).apply(toy[0], chips, np.random.default_rng(0))[1]

    margins = {"row": 4, "col": (0, 9), "constant_values": 0}
    np.testing.assert_array_equal(changed(toy[1].pad(**margins)), changed(toy[1]).pad(**margins))
    bands = changed(xr.concat([toy[1] + 1, 1j * (toy[1] + 1)], "channel").transpose("chip", ...))
    assert np.abs(bands[:, 1].real).max() < 1e-3
    assert np.allclose(bands[:, 0].real, bands[:, 1].imag) == (spec != "gaussian(10)")


def test_five_folds_are_pooled_and_a_twin_cannot_help(rng):
    noise = toy_chips(seed=4, per_class=10).assign_attrs(twin_free=0)
    noise[:] = rng.rayleigh(30, noise.shape)
    chips = xr.concat([noise, noise * 2, noise**0.9], "chip")
    nearest = KNeighborsClassifier(1, metric="cosine")
    pooled = atrlib.evaluate(nearest, *atrlib.split(chips, "five-fold"))
    assert pooled.tested.all() and np.bincount(pooled.fold).tolist() == [18] * 5
    assert atrlib.summarise(pooled).accuracy.item() < 60 and not pooled.twinned.any()

    with pytest.warns(UserWarning, match=r"twin in training.*\(15\)"):
        summary = atrlib.summarise(atrlib.evaluate(nearest, chips[:30:2], chips[30:60])).iloc[0]
    assert summary.twinned == 15 and summary.twin_free < 70
    assert summary.accuracy == pytest.approx((100 + summary.twin_free) / 2)


def test_the_audit_shows_a_leak_through_size_and_a_blind_control():
    chips = toy_chips(seed=3, per_class=10)
    for kind in 1, 2:
        chips.values[10 * kind :, : 3 * kind] = 0
    card = atrlib.audit("fractal-ssm", chips, parts=["robustness"])
    clean = card.table().query("test == 'clean'").set_index("method")
    assert clean.accuracy["size-control"] == 100 and clean.chance.iloc[0] == pytest.approx(100 / 3)
    assert not card.blind_controls()
    chips.values *= np.hypot(*np.ogrid[-32:32, -32:32]) < 26
    assert "corners-control is blind" in str(
        atrlib.audit("fractal-ssm", chips, parts=["robustness"])
    )


def test_scores_match_independent_references(toy):
    test = toy[1][2:].copy()
    test[0] = 0
    result = atrlib.evaluate(["corners-control", "fractal-ssm"], toy[0], test)
    summary, guesses = atrlib.summarise(result), result.prediction.values[:, 0, 0]
    right = guesses == test.label.values
    assert summary.unjudged.tolist() == [1, 1]
    with pytest.warns(UserWarning, match="not in y_true"):
        assert summary.class_mean[0] == pytest.approx(
            100 * balanced_accuracy_score(test.label, guesses[0])
        )
    reference = stats.binomtest(int(right[0].sum()), 13).proportion_ci(method="wilson")
    assert (summary.low[0] / 100, summary.high[0] / 100) == pytest.approx(tuple(reference))
    assert wilson_interval(1, 10)[1] == pytest.approx(1)
    assert atrlib.confusion(result, "fractal-ssm").loc["alpha", "unknown"] == pytest.approx(100 / 3)
    compared = atrlib.paired_test(result.isel(method=1), result.isel(method=0))
    wins = (right[1] & ~right[0]).sum()
    assert compared == pytest.approx((100 * wins / 13, wins, 0, 2 * 0.5**wins))


def test_flaws_are_reported_by_name_and_do_not_stop_the_work(toy):
    train, test = toy[0][toy[0].label != "gamma"], toy[1].copy()
    test[5] = train.values[0]
    with pytest.warns(UserWarning) as caught:
        notes = atrlib.evaluate("fractal-ssm", train, test).notes
    assert notes.splitlines() == [str(warning.message) for warning in caught]
    assert (
        notes.count("alpha/0-0.png = beta/1-0.png") == 2 and "never trained on (1): gamma" in notes
    )


@pytest.mark.parametrize(
    "spec", ["gausian(3)", "gaussian", "impulse(10)", "shift(1, changes='all')"]
)
def test_a_bad_condition_is_refused(spec):
    with pytest.raises(ValueError, match=r"condition|changes"):
        atrlib.condition(spec)


def test_the_audit_tells_a_leak_from_recognition():
    chips = toy_chips(seed=3, per_class=30)
    for kind, label in enumerate(("alpha", "beta", "gamma")):
        scene = np.random.default_rng(kind).rayleigh(12, (12, 64))
        chips.values[chips.label.values == label, -12:] = scene
    card = atrlib.audit("mskd-msrc", chips)
    accuracy = card.table().query("part == 'robustness'").set_index(["method", "test"]).accuracy
    control, method = accuracy["corners-control"], accuracy["mskd-msrc"]
    assert control["clean"] == control["clutter-only"] == 100
    assert control["clutter-swapped"] < 10 and control["target-only"] < 55
    assert method["clutter-swapped"] > 90 and method["clutter-only"] < 70
    assert card.rejection().auc.item() > 0.9 and len(card.by_aspect()) and not card.flaws()


def test_transposing_and_rescaling_keep_the_chips_size(rng):
    chip = np.ones((40, 60), np.float32)
    chip[16:24, 20:40] = 9
    assert np.count_nonzero(degradations.transposed(chip, rng)[10:30, 26:34] == 9) == 160
    for factor in 0.5, 1.5:
        changed = degradations.rescaled(chip, rng, factor)[8:32, 12:48]
        assert (changed - 1).sum() == pytest.approx(8 * 160 * factor**2, rel=0.02)


def test_refusals_and_calibration_are_counted_from_what_the_method_says(toy):
    class Sure(KNeighborsClassifier):
        def knows(self, X):
            return self.kneighbors(X)[0][:, 0] < 1e-3

    train, test = toy[0][:24], xr.concat([toy[0][:6], toy[1]], "chip")
    with pytest.warns(UserWarning):
        result = atrlib.evaluate(Sure(1), train, test, confidence=True)
    table = atrlib.refusals(result).set_index("targets")
    assert table.refused.to_dict() == {"trained": 100 * 10 / 16, "gamma": 100}
    card, accuracy = Scorecard({"confidence": result}), atrlib.summarise(result).accuracy.item()
    assert card.calibration().item() == pytest.approx(100 - accuracy)
    assert card.coverage().iloc[-1].tolist() == ["Sure", 100, pytest.approx(accuracy)]
